/* Stops sampling before the program enters a seccomp sandbox that would punish
 * it for this library's system calls. */

#include "timers.h"

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#if defined(__x86_64__)
#define ARCHITECTURE AUDIT_ARCH_X86_64
#else
#define ARCHITECTURE AUDIT_ARCH_AARCH64
#endif

/* Directly or through libc, here and in a program that this one becomes. */
static const int needed_calls[] = {
    SYS_clock_gettime, SYS_close,        SYS_futex,
    SYS_getcpu,        SYS_getpid,       SYS_getrusage,
    SYS_gettid,        SYS_mmap,         SYS_munlock,
    SYS_munmap,        SYS_newfstatat,   SYS_fstat,
    SYS_openat,        SYS_prctl,        SYS_prlimit64,
    SYS_read,          SYS_rt_sigaction, SYS_rt_sigprocmask,
    SYS_rt_sigreturn,  SYS_sched_yield,  SYS_sched_getaffinity,
    SYS_sigaltstack,   SYS_timer_create, SYS_timer_delete,
    SYS_timer_settime, SYS_brk,          SYS_mprotect,
    SYS_getrandom};

/* The timers' ring has no requests, so two of its fields count the filters that
 * the run's processes have installed. */
#define SAFE_FILTERS asked
#define UNSAFE_FILTERS answered

/* Runs a filter on a call. It gives up on anything but tests of the call's
 * number and architecture, so an answer of yes holds for all arguments. */
static int allows(const struct sock_fprog *program, uint32_t number) {
  uint32_t value = 0;
  for (uint64_t at = 0; at < program->len; at++) {
    struct sock_filter step = program->filter[at];
    switch (step.code) {
    case BPF_LD | BPF_W | BPF_ABS:
      if (step.k > offsetof(struct seccomp_data, arch))
        return 0;
      value = step.k ? ARCHITECTURE : number;
      break;
    case BPF_ALU | BPF_AND | BPF_K:
      value &= step.k;
      break;
    case BPF_JMP | BPF_JA:
      at += step.k;
      break;
    case BPF_JMP | BPF_JEQ | BPF_K:
      at += value == step.k ? step.jt : step.jf;
      break;
    case BPF_JMP | BPF_JGT | BPF_K:
      at += value > step.k ? step.jt : step.jf;
      break;
    case BPF_JMP | BPF_JGE | BPF_K:
      at += value >= step.k ? step.jt : step.jf;
      break;
    case BPF_JMP | BPF_JSET | BPF_K:
      at += value & step.k ? step.jt : step.jf;
      break;
    case BPF_RET | BPF_K:
      step.k &= SECCOMP_RET_ACTION_FULL;
      return step.k == SECCOMP_RET_ALLOW || step.k == SECCOMP_RET_LOG;
    default:
      return 0;
    }
  }
  return 0;
}

/* A null filter is strict mode. */
static void before_sandbox(const struct sock_fprog *program) {
  ensure_started();
  if (!sampling)
    return;
  int safe = program != NULL;
  for (size_t i = 0; i < sizeof needed_calls / sizeof *needed_calls; i++)
    safe = safe && allows(program, needed_calls[i]);
  __atomic_add_fetch(safe ? &ring->SAFE_FILTERS : &ring->UNSAFE_FILTERS, 1,
                     __ATOMIC_SEQ_CST);
  if (!safe)
    stop_sampling(SANDBOX);
}

/* A filter outlasts exec, and cannot be read back. Those that the recorder
 * itself runs under are taken to be safe. This makes only calls that the loader
 * has just made. */
int inherited_sandbox_is_unsafe(const char *ring_path) {
  static char text[8192];
  const char *usual = getenv("GREENCC_TIMER_FILTERS");
  uint64_t filters = UINT64_MAX;
  if (read_text("/proc/self/status", text, sizeof text))
    filters = strstr(text, "\nSeccomp_filters:") /* since Linux 5.9 */
                  ? number_after(text, "\nSeccomp_filters:\t")
                  : number_after(text, "\nSeccomp:\t") / 2;
  if (usual && filters <= strtoull(usual, NULL, 10))
    return 0;
  unsigned long head[offsetof(struct greencc_ring, words) / 8 + 1] = {0};
  read_text(ring_path, (char *)head, sizeof head);
  return head[offsetof(struct greencc_ring, UNSAFE_FILTERS) / 8] ||
         (!head[offsetof(struct greencc_ring, SAFE_FILTERS) / 8] &&
          filters != UINT64_MAX);
}

/* Libraries probe for seccomp with arguments that the kernel rejects. */
static void before_call(long number, long a, long b, long c) {
  int is_prctl = number == SYS_prctl && (int)a == PR_SET_SECCOMP;
  int is_seccomp = number == SYS_seccomp;
  if ((is_prctl && b == SECCOMP_MODE_STRICT) ||
      (is_seccomp && (int)a == SECCOMP_SET_MODE_STRICT && !(int)b && !c))
    before_sandbox(NULL);
  if (c && ((is_prctl && b == SECCOMP_MODE_FILTER) ||
            (is_seccomp && (int)a == SECCOMP_SET_MODE_FILTER)))
    before_sandbox((const struct sock_fprog *)c);
}

/* What follows stands in for libc, so that the program sees no difference.
 * Allocators call these, so neither may look the next one up itself. */

typedef long system_call(long, long, long, long, long, long, long);
typedef int process_control(int, long, long, long, long);
static long (*next_syscall)(long, ...);
static int (*next_prctl)(int, ...);

EXPORTED system_call own_syscall __asm__("syscall");
__attribute__((no_sanitize_address)) long
own_syscall(long number, long a, long b, long c, long d, long e, long f) {
  if (number == SYS_prctl || number == SYS_seccomp)
    before_call(number, a, b, c);
  if (!next_syscall)
    return libc_result(direct_call(number, a, b, c, d, e, f));
  if (number == SYS_sigaltstack)
    return sigaltstack((const stack_t *)a, (stack_t *)b);
  return next_syscall(number, a, b, c, d, e, f);
}

EXPORTED process_control own_prctl __asm__("prctl");
int own_prctl(int option, long b, long c, long d, long e) {
  before_call(SYS_prctl, option, b, c);
  return next_prctl
             ? next_prctl(option, b, c, d, e)
             : libc_result(direct_call(SYS_prctl, option, b, c, d, e, 0));
}

void look_up_sandbox_functions(void) {
  next_syscall = dlsym(RTLD_NEXT, "syscall");
  next_prctl = dlsym(RTLD_NEXT, "prctl");
}
