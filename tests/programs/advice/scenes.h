// A program here has pairs of functions, and runs the pair that it is given.
// `found_X` has the pattern on each line marked "found", and `near_X` is as
// hot but lacks it.

#include <string.h>
#include <time.h>

#define APART __attribute__((noinline))
#define USE(value) __asm__ volatile("" : : "r"(value) : "memory")

// By CPU time, so that a function gets its samples on any machine.
static void repeat(void (*function)(void)) {
  for (clock_t end = clock() + CLOCKS_PER_SEC / 5; clock() < end;)
    function();
}

#define SCENE(name)                                                            \
  if (count > 1 && !strcmp(words[1], #name))                                   \
  repeat(found_##name), repeat(near_##name)
