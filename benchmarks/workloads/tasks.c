/* tasks threads|children|seconds N: calls `work` from N threads that are alive
 * at once, from N short processes, or for N seconds, busy a fifth of the
 * time and under ever new stacks. It prints how many calls it made. */
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { THREAD_CALLS = 25, CHILD_CALLS = 3, BURST_CALLS = 100, STEPS = 100000 };

extern char **environ;
static pthread_barrier_t together;

__attribute__((noinline)) static void work(void) {
  unsigned long state = 1;
  for (int step = 0; step < STEPS; step++) {
    state = state * 6364136223846793005 + 1;
    __asm__ volatile("" : "+r"(state));
  }
}

static long call(int times) {
  for (int made = 0; made < times; made++)
    work();
  return times;
}

static void *thread(void *unused) {
  pthread_barrier_wait(&together);
  call(THREAD_CALLS);
  pthread_barrier_wait(&together);
  return unused;
}

static long threads(int count) {
  pthread_t *ids = malloc(count * sizeof *ids);
  pthread_barrier_init(&together, 0, count);
  for (int at = 0; at < count; at++)
    if (pthread_create(&ids[at], 0, thread, 0))
      exit(1);
  for (int at = 0; at < count; at++)
    pthread_join(ids[at], 0);
  free(ids);
  return (long)count * THREAD_CALLS;
}

static long children(int count, char *self) {
  char *words[] = {self, "child", "0", 0};
  for (int at = 0; at < count; at++) {
    pid_t child;
    int status;
    if (posix_spawn(&child, self, 0, 0, words, environ) ||
        waitpid(child, &status, 0) < 0 || status)
      exit(1);
  }
  return (long)count * CHILD_CALLS;
}

static double seconds_on(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec + time.tv_nsec / 1e9;
}

/* Sixteen calls deep, by one of four billion routes. */
typedef void turn(unsigned route, int depth);
static turn north, east, south, west;
static turn *const turns[] = {north, east, south, west};
/* The assembly keeps each from being a tail call, or a copy of another. */
#define TURN(name)                                                             \
  __attribute__((noinline)) static void name(unsigned route, int depth) {      \
    depth < 16 ? turns[route % 4](route / 4, depth + 1) : work();              \
    __asm__ volatile("# " #name);                                              \
  }                                                                            \
  static turn name
TURN(north);
TURN(east);
TURN(south);
TURN(west);

static long for_seconds(int length) {
  long calls = 0;
  double start = seconds_on(CLOCK_MONOTONIC), elapsed;
  while ((elapsed = seconds_on(CLOCK_MONOTONIC) - start) < length)
    if (seconds_on(CLOCK_PROCESS_CPUTIME_ID) < elapsed / 5)
      for (int made = 0; made < BURST_CALLS; made++, calls++)
        north(calls * 2654435761u, 0);
    else
      usleep(20000);
  return calls;
}

int main(int argc, char **argv) {
  if (argc != 3)
    return 2;
  int size = atoi(argv[2]);
  if (!strcmp(argv[1], "child"))
    return !call(CHILD_CALLS);
  printf("%ld\n", !strcmp(argv[1], "threads")    ? threads(size)
                  : !strcmp(argv[1], "children") ? children(size, argv[0])
                                                 : for_seconds(size));
}
