// Three phases run `work`, with pauses between them. In the first, the main
// thread does so in a region. In the others, threads that are too short to
// sample do. They draw 0.5 W, nothing, and 20 W.
#include "../simulated_power.h"
#include <greencc.h>
#include <pthread.h>

static volatile unsigned sink;

__attribute__((noinline)) void *work(void *unused) {
  for (int round = 0; round < 50000; round++)
    sink = sink * sink + 1;
  return unused;
}

static void phase(int in_threads) {
  pthread_t thread;
  double end = seconds_on(CLOCK_PROCESS_CPUTIME_ID) + 0.1;
  while (seconds_on(CLOCK_PROCESS_CPUTIME_ID) < end)
    if (!in_threads)
      work(0);
    else if (pthread_create(&thread, 0, work, 0) || pthread_join(thread, 0))
      exit(1);
}

int main(void) {
  volatile struct load *load = open_loads();
  greencc_begin("sampled");
  draw(load, 0.5);
  phase(0);
  draw(load, 0);
  greencc_end();
  usleep(200000);
  phase(1);
  usleep(200000);
  draw(load, 20);
  phase(1);
  draw(load, 0);
}
