// A frugal phase in the main thread, and then a hungry one in a second thread.
// Each tells the simulated meter what it draws, and has a `work` of its own.
#include "../../simulated_power.h"
#include "mixing.h"
#include <greencc.h>
#include <pthread.h>

unsigned hungry_phase(unsigned seed);

static volatile unsigned sink;

KEPT static unsigned work(unsigned seed) {
  return mixed<3>(seed, 10000); // frugal work
}

template <int N> KEPT unsigned calls_shared(unsigned seed) {
  return shared(seed + N) + calls_shared<N - 1>(seed);
}
template <> unsigned calls_shared<0>(unsigned seed) { return seed; }

template <class Step> static inline void for_a_while(Step step) {
  double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + 0.25;
  while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < end)
    sink = step(sink);
}

static void *second(void *) {
  greencc_begin("hungry");
  greencc_begin("inner");
  for_a_while([](unsigned seed) { return hungry_phase(seed); });
  greencc_end();
  greencc_end();
  return nullptr;
}

int main() {
  volatile struct load *load = open_loads();
  draw(load, 10);
  greencc_begin("frugal");
  for_a_while([](unsigned seed) { return calls_shared<30>(work(seed)); });
  greencc_end();
  draw(load, 30);
  pthread_t thread;
  if (pthread_create(&thread, 0, second, 0) || pthread_join(thread, 0))
    return 1;
  draw(load, 0);
}
