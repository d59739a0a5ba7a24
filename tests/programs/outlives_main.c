/* A thread is left at exit. With an argument it runs, and else it waits. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

static _Atomic long rounds;
static int runs;

static void *work(void *unused) {
  while (runs)
    rounds++;
  rounds++;
  pause();
  return unused;
}

/* libc flushes its streams after all destructors. This gives the thread time to
 * go on then, even on a machine with one CPU. */
static ssize_t flush(void *cookie, const char *text, size_t size) {
  (void)cookie, (void)text;
  for (long before = rounds; runs && rounds < before + 100;)
    sched_yield();
  return size;
}

int main(int count, char **words) {
  pthread_t thread;
  runs = count > 1;
  pthread_create(&thread, 0, work, words);
  while (!rounds)
    sched_yield();
  fputc(0, fopencookie(0, "w", (cookie_io_functions_t){.write = flush}));
}
