/* A file through which test programs tell simulated_rapl.c what they "draw". */
#include "spin.h"
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { LOADS = 8 };

struct load {
  unsigned version; /* odd during a change */
  double watts, since, joules;
};

static inline volatile struct load *open_loads(void) {
  int file = open(getenv("SIMULATED_LOADS"), O_RDWR | O_CREAT, 0600);
  if (file < 0 || ftruncate(file, LOADS * sizeof(struct load)))
    exit(98);
  return (struct load *)mmap(0, LOADS * sizeof(struct load),
                             PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
}

/* Returns the joules drawn since the last change. */
static inline double draw(volatile struct load *load, double watts) {
  load->version++;
  __sync_synchronize();
  double now = seconds_on(CLOCK_MONOTONIC);
  double joules = load->watts * (now - load->since);
  load->joules += joules;
  load->since = now;
  load->watts = watts;
  __sync_synchronize();
  load->version++;
  return joules;
}
