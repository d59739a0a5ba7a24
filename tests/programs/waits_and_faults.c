/* Threads that sleep, fault and call the kernel. Each prints its start function
 * and the kernel's own counts for it. */
#define _GNU_SOURCE
#include "spin.h"
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))
static sem_t reported;

static void *report(const char *name) {
  struct rusage used;
  getrusage(RUSAGE_THREAD, &used);
  printf("%s %d %ld %ld %ld\n", name, gettid(), used.ru_nvcsw,
         used.ru_nvcsw + used.ru_nivcsw, used.ru_minflt + used.ru_majflt);
  sem_post(&reported);
  return NULL;
}

/* It is still there when the process ends. */
KEPT void *sleeper(void *unused) {
  for (int i = 0; i < 300; i++)
    usleep(100);
  spin(0.02);
  report(__func__);
  pause();
  return unused;
}

KEPT void *toucher(void *unused) {
  enum { BYTES = 4 << 20 };
  char *memory = mmap(NULL, BYTES, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise(memory, BYTES, MADV_NOHUGEPAGE);
  for (double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + 0.15;
       seconds_on(CLOCK_THREAD_CPUTIME_ID) < end;) {
    for (int at = 0; at < BYTES; at += 4096)
      ((volatile char *)memory)[at] = 1; // faults
    madvise(memory, BYTES, MADV_DONTNEED);
  }
  report(__func__);
  return unused;
}

KEPT void *reader(void *unused) {
  static char zeros[1 << 18];
  int file = open("/dev/zero", O_RDONLY);
  for (double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + 0.15;
       seconds_on(CLOCK_THREAD_CPUTIME_ID) < end;)
    for (int i = 0; i < 100; i++)
      if (read(file, zeros, sizeof zeros) < 0) // reads
        return unused;
  spin(0.15);
  report(__func__);
  return unused;
}

int main(void) {
  void *(*routines[])(void *) = {sleeper, toucher, reader};
  sem_init(&reported, 0, 0);
  for (int i = 0; i < 3; i++) {
    pthread_t thread;
    pthread_create(&thread, NULL, routines[i], NULL);
    sem_wait(&reported);
    if (i)
      pthread_join(thread, NULL);
  }
}
