/* draws_power phases|sleep|steady SECONDS [LOAD]: prints the joules that it
 * told the meter of. */
/* Time in the clock is not in `cool` or `hot`, though the meter is told so. */
#define SPIN_STEPS 3000000
#include "simulated_power.h"
#include <stdio.h>
#include <string.h>

#define KEPT __attribute__((noinline))
#define PHASE 0.05

KEPT void cool(void) { spin(PHASE); }
KEPT void hot(void) { spin(PHASE * 1.000001); }

int main(int argc, char **argv) {
  volatile struct load *load = open_loads() + (argc > 3 ? atoi(argv[3]) : 0);
  double seconds = atof(argv[2]), cool_joules = 0, hot_joules = 0;
  if (!strcmp(argv[1], "sleep"))
    usleep(seconds * 1e6);
  else
    for (int round = 0; round < seconds / PHASE / 2; round++) {
      hot_joules += draw(load, strcmp(argv[1], "steady") ? 10 : 30);
      cool();
      cool_joules += draw(load, 30);
      hot();
    }
  hot_joules += draw(load, 0);
  printf("%f %f\n", cool_joules, hot_joules);
}
