// Each marked line is dominated by one kind of cost, in an amount that follows
// from the source.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))
enum { Lines = 1 << 19, Steps = 100000, Calls = 2000, Pages = 1500 };

static unsigned next(unsigned x) { return x * 1664525u + 1013904223u; }

KEPT long scattered(volatile char *big) {
  long sum = 0;
  for (unsigned i = 0; i < Steps; i++)
    sum += big[(i * 40507u % Lines) * 64]; // misses
  return sum;
}

KEPT long streamed(volatile char *big) {
  long sum = 0;
  for (unsigned i = 0; i < Steps; i++)
    sum += big[i * 64]; // streams
  return sum;
}

KEPT long unpredictable(void) {
  volatile long taken = 0;
  for (unsigned i = 0, x = 1; i < Steps; i++)
    if ((x = next(x)) >> 31) // mispredicts
      taken++;
  return taken;
}

KEPT long asks_the_kernel(void) {
  long sum = 0;
  for (int i = 0; i < Calls; i++)
    sum += syscall(SYS_getppid); // many calls
  for (int i = 0; i < Calls / 4; i++)
    sum += syscall(SYS_getppid); // fewer calls
  for (int i = 0; i < Calls / 4; i++)
    sum += chdir("."); // looks up a path
  return sum;
}

KEPT long asks_the_time(void) {
  struct timespec now;
  for (int i = 0; i < Calls; i++)
    clock_gettime(CLOCK_MONOTONIC, &now); // no kernel
  return 0;
}

KEPT void touches(volatile char *fresh, long page) {
  for (long i = 0; i < Pages; i++)
    fresh[i * page] = 1; // faults
}

static int compare(const void *a, const void *b) {
  return *(const int *)a - *(const int *)b;
}

KEPT int sorts(void) {
  static int values[5000];
  for (unsigned i = 0, x = 1; i < 5000; i++)
    values[i] = (x = next(x)) >> 8;
  qsort(values, 5000, sizeof *values, compare); // sorts
  return values[9];
}

static char *mapped(long size, int flags) {
  char *memory = mmap(0, size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
  madvise(memory, size, MADV_NOHUGEPAGE);
  return memory;
}

int main(void) {
  long page = sysconf(_SC_PAGESIZE),
       sum = scattered(mapped(Lines * 64L, MAP_POPULATE));
  sum += streamed(mapped(Steps * 64L, MAP_POPULATE));
  touches(mapped(Pages * page, 0), page);
  return (sum + unpredictable() + asks_the_kernel() + asks_the_time() +
          sorts()) == 1;
}
