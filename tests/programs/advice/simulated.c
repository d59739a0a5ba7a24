// Each near miss has the code of the function before it, on kinder data.

#include <stdio.h>

#define APART __attribute__((noinline))
enum { CELLS = 1 << 20, STEPS = 1 << 22 };
static unsigned cells[CELLS];
static unsigned char coins[CELLS], sorted_coins[CELLS];
static volatile unsigned heads;

APART unsigned found_misses(unsigned at) {
  for (int step = 0; step < STEPS; step++)
    at = cells[at]; // found: cache-misses
  return at;
}

APART unsigned near_misses(unsigned at) {
  for (int step = 0; step < 2 * STEPS; step++)
    at = cells[at] % 1024;
  return at;
}

APART void found_guesses(void) {
  for (int step = 0; step < 3 * STEPS; step++)
    if (coins[step % CELLS]) // found: mispredictions
      heads++;
}

APART void near_guesses(void) {
  for (int step = 0; step < 2 * STEPS; step++)
    if (sorted_coins[step % CELLS])
      heads++;
}

int main(int count, char **words) {
  unsigned chance = count;
  for (unsigned at = 0; at < CELLS; at++)
    cells[at] = (at * 1664525 + 1013904223) % CELLS;
  for (unsigned at = 0; at < sizeof coins; at++) {
    chance = chance * 1664525 + 1013904223;
    coins[at] = chance >> 31, sorted_coins[at] = at >> 19;
  }
  found_guesses();
  near_guesses();
  printf("%s %u\n", *words, found_misses(count) + near_misses(count));
}
