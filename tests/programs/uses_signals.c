/* Uses signals in the way that argv[1] names, and fails if it is disturbed. */
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static volatile int handled;
static void count(int number) { handled += number > 0; }

__attribute__((noinline)) void in_handler(int number) {
  for (clock_t end = clock() + CLOCKS_PER_SEC / 20; clock() < end;)
    for (volatile long i = 0; i < 1000000; i += number > 0) {
    }
}

/* Leaves less of its stack than a signal frame needs. */
static void *fill_stack(void *unused) {
  pthread_attr_t own;
  char *low, here;
  size_t size;
  pthread_getattr_np(pthread_self(), &own);
  pthread_attr_getstack(&own, (void **)&low, &size);
  volatile char filler[&here - low - 512];
  for (filler[0] = 0; filler[0] < 100; filler[0]++)
    for (volatile long i = 0; i < 300000; i++) {
    }
  return unused;
}

int main(int argc, char **argv) {
#define MODE(name) (argc > 1 && !strcmp(argv[1], name))
  struct sigaction action = {.sa_handler = in_handler}, read_back;
  if (MODE("masked") || MODE("on-stack")) {
    sigfillset(&action.sa_mask);
    action.sa_flags = MODE("on-stack") ? SA_ONSTACK : 0;
    sigaction(SIGUSR1, &action, NULL);
    for (int i = 0; i < 4; i++)
      raise(SIGUSR1);
    sigaction(SIGUSR1, NULL, &read_back);
    return !sigismember(&read_back.sa_mask, SIGURG);
  }
  if (MODE("small-thread")) {
    sigaltstack(&(stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16}, NULL);
    pthread_attr_t small;
    pthread_t thread;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN);
    pthread_create(&thread, &small, fill_stack, NULL);
    return pthread_join(thread, NULL);
  }
  action.sa_handler = count;
  sigaction(SIGURG, &action, NULL);
  if (!vfork()) {
    signal(SIGURG, SIG_DFL);
    _exit(0);
  }
  wait(NULL);
  raise(SIGURG);
  int ends[2], parent = getpid();
  if (handled != 1 || pipe(ends))
    return 1;
  if (!fork()) {
    for (int i = 0; i < 500 && !kill(parent, SIGURG); i++)
      usleep(10000);
    _exit(0);
  }
  close(ends[1]);
  return !(read(ends[0], &parent, 1) < 0 && errno == EINTR);
}
