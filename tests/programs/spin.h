#include <time.h>

#ifndef SPIN_STEPS
#define SPIN_STEPS 500000 /* between readings of the clock */
#endif
#ifndef SPIN_SCALE
#define SPIN_SCALE 1 /* multiplies every time that is asked for */
#endif

static inline double seconds_on(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec + now.tv_nsec / 1e9;
}

/* Uses this much of the thread's CPU time, nearly all of it in the caller's own
 * code. */
static inline __attribute__((always_inline)) void spin(double seconds) {
  double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + SPIN_SCALE * seconds;
  while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < end)
    for (volatile int i = 0; i < SPIN_STEPS; i++) {
    }
}
