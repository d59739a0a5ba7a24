/* Calls `work` 1,000 times, and then does to the recorder what argv[1] names.
 */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

static volatile long sink;

__attribute__((noinline)) void work(void) { sink++; }

static void *repeat(void *unused) {
  for (int i = 0; i < 1000; i++)
    work();
  return unused;
}

static void in_thread_and_child(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, repeat, NULL);
  pthread_join(thread, NULL);
  if (!fork())
    _exit(repeat(NULL) != NULL);
  wait(NULL);
}

/* Fills the recorder's mappings whose names hold `name`, from byte `skip`. */
static void scribble(const char *name, long skip, unsigned long value) {
  FILE *maps = fopen("/proc/self/maps", "r");
  char line[4096];
  unsigned long low, high;
  while (fgets(line, sizeof line, maps))
    if (strstr(line, name) && sscanf(line, "%lx-%lx", &low, &high) == 2)
      for (low += skip; low < high; low += sizeof value)
        *(volatile unsigned long *)low = value;
}

static void say_and_wait(void) {
  printf("%d\n", getpid());
  fflush(stdout);
  getchar();
}

int main(int argc, char **argv) {
#define MODE(name) (argc > 1 && !strcmp(argv[1], name))
  repeat(NULL);
  if (MODE("scribble")) {
    scribble(argv[2], atol(argv[3]), strtoul(argv[4], NULL, 0));
    spin(0.02);
  }
  if (MODE("close-all")) {
    spin(0.1);
    for (int descriptor = 0; descriptor < 1024; descriptor++)
      close(descriptor);
    in_thread_and_child();
    spin(0.1);
  }
  if (MODE("daemon") && !fork()) {
    setsid();
    if (fork())
      _exit(0);
    say_and_wait();
    in_thread_and_child();
    spin(0.02);
    puts("whole");
  }
  if (MODE("daemon"))
    wait(NULL);
  for (int i = 0; MODE("kill-children") && i < 200; i++) {
    int child = fork();
    if (!child)
      pause();
    for (volatile int delay = 0; delay < i * 500; delay++) {
    }
    kill(child, SIGKILL);
    wait(NULL);
  }
  if (MODE("forking-daemon") && !fork()) {
    printf("%d\n", getpid());
    fflush(stdout);
    for (alarm(60);; wait(NULL))
      if (!fork())
        _exit(0);
  }
  if (MODE("wait")) {
    spin(0.3);
    say_and_wait();
    in_thread_and_child();
    spin(0.3);
    puts("whole");
  }
}
