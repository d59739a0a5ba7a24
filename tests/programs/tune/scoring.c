#include <stdlib.h>

__attribute__((noinline)) static unsigned mix(unsigned value) {
  for (int round = 0; round < 3; round++)
    value = value % 7 ? value * 31 + 1 : value / 7;
  return value;
}

unsigned score(unsigned seed) {
  unsigned *volatile cell = malloc(sizeof *cell);
  *cell = mix(seed);
  seed = *cell;
  free(cell);
  return seed;
}

int seldom(int value) { return value + 1; }
