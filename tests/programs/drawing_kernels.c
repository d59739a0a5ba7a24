/* The sample kernels, each of which tells simulated_rapl.c of a power of its
 * own. They are chosen by strcmp, and print when they are done. */
#include "simulated_power.h"
#include <stdio.h>
#include <string.h>

static void draw_watts(double watts) {
  static volatile struct load *load;
  if (!load)
    load = open_loads();
  draw(load, watts);
}

static int choose(const char *given, const char *kernel) {
  int order = strcmp(given, kernel);
  if (order == 0 && *kernel != '-')
    draw_watts(strcmp(kernel, "matmul") == 0 ? 18 : 6);
  return order;
}

#define strcmp choose
#define printf(...) (draw_watts(0), printf(__VA_ARGS__))
#include "../../samples/kernels/kernels.c"
