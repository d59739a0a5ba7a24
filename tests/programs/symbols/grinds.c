/* Spends its time in one static function, which the build names with WORK. */
#include "../spin.h"

#ifndef WORK
#define WORK grind
#endif

static __attribute__((noinline)) void WORK(void) { spin(0.25); }

int main(void) { WORK(); }
