// Each leaf does the same work, and is reached in one way only.
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/random.h>
#include <time.h>

#define KEPT __attribute__((noinline, disable_tail_calls))
enum { STEPS = 15000000 };
static volatile int sink;

#define LEAF(name)                                                             \
  KEPT void name(void) {                                                       \
    for (int step = 0; step < STEPS; step++)                                   \
      sink += __COUNTER__ + 1;                                                 \
  }
LEAF(plain_leaf)
LEAF(sized_leaf)
LEAF(sorting_leaf)
LEAF(handler_leaf)
LEAF(thread_leaf)

KEPT void inner(void) { plain_leaf(); }
KEPT void outer(void) { inner(); }

// Only the frame pointer says where this frame ends.
KEPT void sized_frame(int bytes) {
  volatile char buffer[bytes];
  buffer[0] = 1;
  sized_leaf();
  sink = buffer[0];
}

KEPT int compare(const void *left, const void *right) {
  sorting_leaf();
  return left < right;
}

KEPT void on_signal(int number) {
  handler_leaf();
  sink = number;
}
KEPT void signals_itself(void) { raise(SIGUSR1); }

KEPT void *in_thread(void *unused) {
  thread_leaf();
  return unused;
}

KEPT void reads_clock(void) {
  struct timespec now;
  for (int call = 0; call < 1000000; call++)
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

KEPT void enters_kernel(void) {
  static char noise[1 << 16];
  for (int call = 0; call < 60; call++)
    sink = getrandom(noise, sizeof noise, GRND_INSECURE);
}

int main(int argc, char **argv) {
  outer();
  sized_frame(1000 * argc);
  qsort(argv[0], 2, 1, compare);
  signal(SIGUSR1, on_signal);
  signals_itself();
  reads_clock();
  enters_kernel();
  pthread_t thread;
  return pthread_create(&thread, 0, in_thread, 0) || pthread_join(thread, 0);
}
