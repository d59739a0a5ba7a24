/* drawing_kernels [NAME SCALE]...: stands in for the sample kernels.
 *
 * Whatever its scale, a turn takes TURN_SECONDS of CPU time, and tells
 * simulated_rapl.c of the kernel's watts for just that time. So its joules are
 * the same however often it is preempted. With GCD_WATTS_ALONE, that kernel's
 * power depends on its company, which no apportioning can show. */
#define SPIN_STEPS 100000
#include "simulated_power.h"
#include <math.h>
#include <stdio.h>
#include <string.h>

#define TURN_SECONDS 0.05
#ifndef GCD_WATTS_ALONE
#define GCD_WATTS_ALONE 30
#endif

static volatile struct load *load;

static inline __attribute__((always_inline)) void turn(double watts) {
  double joules = load->joules, start = seconds_on(CLOCK_THREAD_CPUTIME_ID);
  for (double spent = 0; spent < TURN_SECONDS;) {
    for (volatile int i = 0; i < SPIN_STEPS; i++) {
    }
    spent = fmin(seconds_on(CLOCK_THREAD_CPUTIME_ID) - start, TURN_SECONDS);
    load->joules = joules + watts * spent;
  }
  /* The simulator and the poller catch up before the next kernel starts. */
  usleep(10000);
}

#define KEPT __attribute__((noinline))

KEPT void xorshift(void) { turn(10); }
KEPT void matmul(void) { turn(40); }
KEPT void gcd(int alone) { turn(alone ? GCD_WATTS_ALONE : 30); }
KEPT void chase(void) { turn(20); }

int main(int argc, char **argv) {
  if (argc == 2 && !strcmp(argv[1], "--list"))
    return puts("xorshift matmul gcd chase") < 0;
  load = open_loads();
  for (int i = 1; i < argc; i += 2)
    if (!strcmp(argv[i], "xorshift"))
      xorshift();
    else if (!strcmp(argv[i], "matmul"))
      matmul();
    else if (!strcmp(argv[i], "gcd"))
      gcd(!strcmp(argv[1], "gcd"));
    else if (!strcmp(argv[i], "chase"))
      chase();
    else
      return 2;
}
