// The main thread adds, in the region "first". After a pause, a second thread
// allocates, in the region "second". Each also runs one loop of `shared`.
#include <greencc.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))

static volatile unsigned sink;
static void *volatile kept;

static inline __attribute__((always_inline)) int before(long milliseconds) {
  struct timespec used;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return used.tv_sec * 1000 + used.tv_nsec / 1000000 < milliseconds;
}

KEPT void shared(int early) {
  while (early && before(180))
    for (int round = 0; round < 500000; round++)
      sink += 3; // early
  while (!early && before(180))
    for (int round = 0; round < 500000; round++)
      sink ^= 5; // late
}

KEPT void first_phase(void) {
  while (before(120))
    for (int round = 0; round < 500000; round++)
      sink += 1;
}

KEPT void second_phase(void) {
  while (before(120))
    for (int round = 0; round < 50000; round++) {
      kept = malloc(64); // churn
      free(kept);
    }
}

static void *second(void *unused) {
  greencc_begin("second");
  second_phase();
  shared(0);
  greencc_end();
  return unused;
}

int main(void) {
  greencc_begin("first");
  first_phase();
  greencc_begin("inner");
  shared(1);
  greencc_end();
  greencc_end();
  usleep(200000);
  pthread_t thread;
  return pthread_create(&thread, 0, second, 0) || pthread_join(thread, 0);
}
