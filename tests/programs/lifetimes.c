/* Calls `work` a known number of times, then or meanwhile does what argv[1]
 * names. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))
static _Thread_local volatile long sink;

KEPT void work(void) { sink++; }

KEPT void *repeat(void *times) {
  for (long i = 0; i < (long)times; i++)
    work();
  return NULL;
}

static void in_threads(int count, void *(*routine)(void *), long times) {
  pthread_t threads[64];
  for (int i = 0; i < count; i++)
    pthread_create(&threads[i], NULL, routine, (void *)times);
  for (int i = 0; i < count; i++)
    pthread_join(threads[i], NULL);
}

static jmp_buf landing;
KEPT void jump(void) { longjmp(landing, 1); }
KEPT void jumper(int i) {
  work();
  if (i % 2)
    jump();
  work();
}
KEPT void leave(void) { exit(3); }
KEPT int overflow(volatile char *above) {
  volatile char here[512] = {*above};
  return above ? overflow(here) + here[1] : 0;
}

static pthread_barrier_t done;
static void *linger(void *times) {
  repeat(times);
  pthread_barrier_wait(&done);
  pause();
  return NULL;
}

static void on_signal(int number) { repeat((void *)(long)(number == SIGUSR1)); }

static ucontext_t fiber, host;
static void fiber_body(void) {
  for (;;) {
    repeat((void *)100);
    swapcontext(&fiber, &host);
  }
}
static void *resume(void *unused) {
  swapcontext(&host, &fiber);
  return unused;
}

static void *fork_here(void *times) {
  if (!fork()) {
    in_threads(2, repeat, (long)times);
    repeat(times);
    _exit(0);
  }
  repeat(times);
  wait(NULL);
  return NULL;
}

int main(int argc, char **argv) {
#define MODE(name) (argc > 1 && !strcmp(argv[1], name))
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  repeat((void *)1000);
  if (MODE("threads"))
    in_threads(8, repeat, 1000000);
  if (MODE("churn"))
    for (int i = 0; i < 500; i++)
      in_threads(4, repeat, 10);
  if (MODE("crowd")) { /* more at once than the first slots and table hold */
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 17);
    pthread_barrier_init(&done, NULL, 301);
    for (int i = 0; i < 300; i++)
      pthread_create(&(pthread_t){0}, &small, linger, (void *)10000);
    pthread_barrier_wait(&done);
    fork_here((void *)1000);
  }
  if (MODE("linger")) {
    pthread_t thread;
    pthread_barrier_init(&done, NULL, 2);
    pthread_create(&thread, NULL, linger, (void *)500);
    pthread_barrier_wait(&done);
  }
  if (MODE("fork")) {
    fork();
    fork();
    repeat((void *)2000000);
    while (wait(NULL) > 0) {
    }
  }
  if (MODE("fork-in-thread"))
    in_threads(2, fork_here, 500000);
  if (MODE("fork-without-descriptors")) {
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0});
    if (!fork())
      repeat((void *)500);
    wait(NULL);
  }
  if (MODE("vfork")) {
    if (!vfork()) {
      execl(argv[0], argv[0], NULL);
      _exit(1);
    }
    wait(NULL);
  }
  if (MODE("exec"))
    execl(argv[0], argv[0], NULL);
#ifndef STATIC
  for (int i = 0; MODE("dlopen") && i < 3; i++)
    for (int library = 2; library < argc; library++) {
      void *handle = dlopen(argv[library], RTLD_NOW);
      if (!handle)
        return puts(dlerror());
      in_threads(2, (void *(*)(void *))dlsym(handle, "library_repeat"), 1000);
      dlclose(handle);
      if (!fork())
        _exit(0);
      wait(NULL);
    }
#endif
  for (volatile int i = 0; MODE("longjmp") && i < 1000; i++)
    if (!setjmp(landing))
      jumper(i);
  if (MODE("handler")) {
    signal(SIGUSR1, on_signal);
    for (int i = 0; i < 50; i++)
      raise(SIGUSR1);
  }
  if (MODE("fiber")) {
    static char stack[1 << 17];
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&fiber, fiber_body, 0);
    resume(NULL);
    in_threads(1, resume, 0);
    resume(NULL);
  }
  if (MODE("close-all")) {
    for (int descriptor = 0; descriptor < 1024; descriptor++)
      close(descriptor);
    in_threads(2, repeat, 100);
  }
  if (MODE("exit"))
    leave();
  if (MODE("_exit"))
    _exit(4);
  if (MODE("crash"))
    *(volatile int *)sink = 0;
  if (MODE("overflow"))
    return overflow("");
  if (MODE("wait")) {
    printf("%d\n", getpid());
    fflush(stdout);
    pause();
  }
}
