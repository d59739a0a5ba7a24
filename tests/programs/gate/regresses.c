/* Each macro adds one kind of regression. With none, it is the base. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef MORE
#define MORE 0 /* per cent of the whole */
#endif

#define STIR(state) (((state) * 6364136223846793005UL + 1) ^ ((state) >> 29))

static char text[1 << 16];
static const char *volatile current = text;

__attribute__((noinline)) static unsigned long parse(unsigned long state,
                                                     long steps) {
#pragma clang loop unroll(disable)
  for (long i = 0; i < steps * (50 + MORE); i++)
    state = STIR(state);
  return state;
}

__attribute__((noinline)) static unsigned long render(unsigned long state,
                                                      long steps) {
#pragma clang loop unroll(disable)
  for (long i = 0; i < steps * 50; i++)
    state = STIR(state) + 1;
  return state;
}

__attribute__((noinline)) static unsigned long scan(long letters) {
  unsigned long sum = 0;
  for (long i = 0; i < letters; i++) {
#ifdef RESCAN
    size_t length = strlen(current); /* the calling line */
#else
    size_t length = sizeof text - 1;
#endif
    sum += current[(size_t)i % length];
  }
  return sum;
}

int main(int argc, char **argv) {
  long steps = argc > 1 ? atol(argv[1]) : 100000;
  memset(text, 'a', sizeof text - 1);
  printf("%lu\n", parse(1, steps) + render(2, steps) + scan(steps / 4));
  return getenv("REGRESSES_FAILS") != NULL;
}
