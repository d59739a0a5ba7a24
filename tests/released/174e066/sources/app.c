/* Nested regions, two threads, and a function that greencc did not build. */
#include <greencc.h>
#include <pthread.h>

unsigned count_steps(unsigned n);
void uncounted(void);

static void *search(void *unused) {
  greencc_begin("search");
  for (unsigned n = 1; n < 100000; n++)
    count_steps(n);
  greencc_begin("rest");
  uncounted();
  greencc_end();
  greencc_end();
  return unused;
}

int main(void) {
  pthread_t thread;
  pthread_create(&thread, 0, search, 0);
  search(0);
  return pthread_join(thread, 0);
}
