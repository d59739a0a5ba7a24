/* Does what argv[1] names, works for some ticks, and fails if anything was not
 * as it would be without a sampler inside. */
#define _GNU_SOURCE
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))
enum { ROOMY = 1 << 16 };

/* Makes no system call. */
KEPT void work(void) {
  for (volatile long i = 0; i < 30000000; i++) {
  }
}

static void *work_in_thread(void *unused) {
  work();
  return unused;
}

static void set_signal_stack(void *stack, size_t size) {
  sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = size}, NULL);
}

static char *guarded(size_t size) {
  char *pages =
      mmap(NULL, ROOMY + size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(pages + ROOMY, size, PROT_READ | PROT_WRITE);
  return pages + ROOMY;
}

KEPT void leave_signal_stack_behind(void) {
  char stack[ROOMY];
  set_signal_stack(stack, sizeof stack);
}

KEPT int locals_change(void) {
  volatile long words[ROOMY / 7];
  int changed = 0;
  for (int i = 0; i < ROOMY / 7; i++)
    words[i] = 1;
  work();
  for (int i = 0; i < ROOMY / 7; i++)
    changed |= words[i] != 1;
  return changed;
}

static char *volatile handler_frame;
static void on_signal(int number) {
  handler_frame = __builtin_frame_address(0);
  work();
  (void)number;
}

static int handler_strays(void) {
  stack_t before;
  struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_ONSTACK};
  size_t size = sysconf(_SC_MINSIGSTKSZ) + 1024;
  char *stack = guarded(size);
  sigaltstack(NULL, &before);
  set_signal_stack(stack, size);
  sigaction(SIGUSR1, &action, NULL);
  sigaction(SIGUSR1, NULL, &action);
  raise(SIGUSR1);
  return before.ss_flags != SS_DISABLE ||
         sigismember(&action.sa_mask, SIGURG) || handler_frame < stack ||
         handler_frame > stack + size;
}

static void work_on_small_fiber(void) {
  static ucontext_t fiber, host;
  work(); /* so that it is bound on the large stack */
  getcontext(&fiber);
  fiber.uc_stack = (stack_t){.ss_sp = guarded(512), .ss_size = 512};
  fiber.uc_link = &host;
  makecontext(&fiber, work, 0);
  swapcontext(&host, &fiber);
}

KEPT void work_below_protected_page(void) {
  char pages[2 * ROOMY];
  char *page = (char *)((long)(pages + ROOMY) & -ROOMY);
  mprotect(page, ROOMY, PROT_NONE);
  work();
  mprotect(page, ROOMY, PROT_READ | PROT_WRITE);
}

static int forbid(int call) {
  struct sock_filter filter[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  struct sock_fprog program = {4, filter};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
         syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                 SECCOMP_FILTER_FLAG_TSYNC, &program);
}

static int work_everywhere(char *self) {
  pthread_t thread;
  int status = 1;
  pthread_create(&thread, NULL, work_in_thread, NULL);
  pthread_join(thread, NULL);
  if (!fork())
    _exit(execl(self, self, "nothing", NULL));
  wait(&status);
  return status != 0;
}

static pthread_barrier_t together;
static void *wait_for_all(void *unused) {
  pthread_barrier_wait(&together);
  return unused;
}

/* The limit on queued signals is this user's, so it was set before exec. */
static int cannot_have_timer(void) {
  enum { THREADS = 300 };
  pthread_t thread;
  timer_t timer;
  pthread_barrier_init(&together, NULL, THREADS + 1);
  for (int i = 0; i < THREADS; i++)
    if (pthread_create(&thread, NULL, wait_for_all, NULL))
      return 1;
  pthread_barrier_wait(&together);
  return timer_create(CLOCK_MONOTONIC, NULL, &timer) != 0;
}

static void *nothing(void *unused) { return unused; }
static void before_libc(int argc, char **argv, char **environment) {
  pthread_t thread;
  if (argc > 1 && !strcmp(argv[1], "early") &&
      !pthread_create(&thread, NULL, nothing, environment))
    pthread_join(thread, NULL);
}
__attribute__((section(".preinit_array"),
               used)) static void (*preinit)(int, char **,
                                             char **) = before_libc;

int main(int argc, char **argv) {
#define MODE(name) (argc > 1 && !strcmp(argv[1], name))
  if (MODE("stale-stack")) {
    leave_signal_stack_behind();
    return locals_change();
  }
  if (MODE("small-stack"))
    return handler_strays();
  if (MODE("freed-stack")) {
    char *stack = guarded(ROOMY);
    set_signal_stack(stack, ROOMY);
    mprotect(stack, ROOMY, PROT_NONE);
  }
  if (MODE("fiber") || MODE("fiber-and-stale-stack")) {
    MODE("fiber") ? set_signal_stack(guarded(ROOMY), ROOMY)
                  : leave_signal_stack_behind();
    work_on_small_fiber();
  }
  if (MODE("protected-page"))
    work_below_protected_page();
  if (MODE("mild-filter") || MODE("harsh-filter"))
    return forbid(MODE("mild-filter") ? SYS_ptrace : SYS_timer_create) ||
           work_everywhere(argv[0]);
  if (MODE("lock") && mlockall(MCL_CURRENT | MCL_FUTURE))
    return 1;
  if (MODE("many-threads"))
    return cannot_have_timer();
  work();
}
