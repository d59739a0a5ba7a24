/* Runs `first` and then `second`, in short threads or in frames that begin
 * argv[1] microseconds apart. It prints the share of the time that `first`
 * took.
 */
#include "spin.h"
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define CHURN(name)                                                            \
  __attribute__((noinline)) void name(long steps) {                            \
    unsigned long state = __COUNTER__;                                         \
    for (long i = 0; i < steps; i++) {                                         \
      state = state * 6364136223846793005ul + 1;                               \
      __asm__ volatile("" : "+r"(state));                                      \
    }                                                                          \
  }
CHURN(first)
CHURN(second)

static double in_first, in_second;
static long steps;

static void *work(void *unused) {
  double start = seconds_on(CLOCK_THREAD_CPUTIME_ID);
  first(steps);
  double middle = seconds_on(CLOCK_THREAD_CPUTIME_ID);
  second(3 * steps);
  in_first += middle - start;
  in_second += seconds_on(CLOCK_THREAD_CPUTIME_ID) - middle;
  return unused;
}

int main(int argc, char **argv) {
  steps = 1000000;
  work(NULL);
  steps *= 0.0028 / (in_first + in_second);
  long frame_ns = argc > 1 ? atol(argv[1]) * 1000 : 0;
  /* Ticks come at whole multiples of their length, so one meets `second`. */
  long due_ns = ((long)(seconds_on(CLOCK_MONOTONIC) * 50) + 1) * 20000000;
  due_ns -= 1800000;
  for (int i = 0; i < 100; i++) {
    pthread_t thread;
    due_ns += frame_ns;
    struct timespec due = {due_ns / 1000000000, due_ns % 1000000000};
    if (frame_ns) {
      clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
      work(NULL);
    } else if (!pthread_create(&thread, NULL, work, NULL))
      pthread_join(thread, NULL);
  }
  printf("%f\n", in_first / (in_first + in_second));
}
