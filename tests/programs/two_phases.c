// One phase in the main thread and then another in a second thread, each in a
// region of its own.
#include <greencc.h>
#include <pthread.h>
#include <time.h>

static volatile unsigned sink;

static inline __attribute__((always_inline)) void spin(unsigned step) {
  struct timespec used;
  do {
    for (int round = 0; round < 500000; round++)
      sink += step;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  } while (used.tv_sec == 0 && used.tv_nsec < 120000000);
}

__attribute__((noinline)) void first_phase(void) { spin(1); }
__attribute__((noinline)) void second_phase(void) { spin(2); }

static void *second(void *unused) {
  greencc_begin("second");
  second_phase();
  greencc_end();
  return unused;
}

int main(void) {
  greencc_begin("first");
  first_phase();
  greencc_end();
  pthread_t thread;
  return pthread_create(&thread, 0, second, 0) || pthread_join(thread, 0);
}
