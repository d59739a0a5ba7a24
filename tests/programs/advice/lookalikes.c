// Code that resembles a finding, or that needs other advice than most.

#include "scenes.h"

#include <stdio.h>
#include <stdlib.h>

static char lines[200][4000], *starts[200];
static volatile size_t size = 64, long_size = sizeof lines - 1;
static FILE *stream;

APART static void measure_each(void) {
  USE(starts);
  for (int i = 0; i < 200; i++)
    USE(strlen(starts[i]));
}

APART static void trim(void) {
  for (int i = 0; i < 10000; i++) {
    void *memory = malloc(size);
    USE(memory);
    USE(memory = realloc(memory, size / 2));
    free(memory);
  }
}

APART static void shift(void) {
  memmove((char *)lines + 1, lines, long_size);
  USE(lines);
}

APART static void put(void) {
  for (int i = 0; i < 5000; i++)
    fputc('x', stream);
}

int main(void) {
  for (int i = 0; i < 200; i++)
    starts[i] = memset(lines[i], 'a', 3999);
  setbuf(stream = fopen("/dev/null", "w"), NULL);
  repeat(measure_each), repeat(trim), repeat(shift), repeat(put);
}
