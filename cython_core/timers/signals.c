/* Handles the timers' signal, on a stack that is safe, and hides that from the
 * program.
 *
 * The handler runs on a signal stack of ours. A thread has only one, though,
 * and the program's own may be too small or long since freed. So once the
 * program sets one, the handler runs on the ordinary stack, unless that may be
 * a fiber's with no room for a signal frame. */

#include "timers.h"

#include <sys/auxv.h>
#include <unistd.h>

enum { HANDLER_BYTES = 4096, ROOMY_FIBER_BYTES = 1 << 16 };

static struct sigaction program_action;
/* What the program has been seen to have. Each is only ever set. */
static int has_signal_stacks, has_unsound_signal_stack, has_fibers,
    has_small_fibers;
/* The signals to whose handlers' masks TICK was added, as bits. */
static uint64_t masked_by_us;

#define GETTER(name)                                                           \
  static __typeof__(&name) next_##name(void) { return NEXT(name); }
GETTER(sigaction)
GETTER(sigprocmask)
GETTER(pthread_sigmask)

static void on_signal(int number, siginfo_t *info, void *context);

static void install_handler(struct sigaction *old) {
  int wanted = has_fibers || (program_action.sa_flags & SA_ONSTACK);
  int on_stack = !has_signal_stacks || (wanted && !has_unsound_signal_stack);
  struct sigaction action = {.sa_sigaction = on_signal,
                             .sa_flags = SA_SIGINFO | SA_RESTART |
                                         (on_stack ? SA_ONSTACK : 0)};
  /* No other handler may jump out of ours and leave a record unfinished. */
  sigfillset(&action.sa_mask);
  next_sigaction()(TICK, &action, old);
}

static void choose_stack(void) {
  if (has_small_fibers && has_unsound_signal_stack)
    stop_sampling(NO_SAFE_STACK);
  else if (sampling)
    install_handler(NULL);
}

static void on_signal(int number, siginfo_t *info, void *context) {
  if (info->si_code != SI_TIMER || info->si_value.sival_ptr != &ring) {
    if (program_action.sa_handler == SIG_DFL ||
        program_action.sa_handler == SIG_IGN)
      return;
    if (program_action.sa_flags & SA_SIGINFO)
      program_action.sa_sigaction(number, info, context);
    else
      program_action.sa_handler(number);
    return;
  }
  __atomic_add_fetch(&handlers_running, 1, __ATOMIC_SEQ_CST);
  if (__atomic_load_n(&sampling, __ATOMIC_SEQ_CST) && this_thread) {
    int saved = errno;
    if (!take_sample(&((ucontext_t *)context)->uc_mcontext) && !has_fibers) {
      has_fibers = 1;
      install_handler(NULL);
    }
    errno = saved;
  }
  __atomic_sub_fetch(&handlers_running, 1, __ATOMIC_SEQ_CST);
}

void take_signal(void) { install_handler(&program_action); }

void return_signal(void) {
  /* Ignoring a signal discards those that are pending. */
  next_sigaction()(TICK, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
  next_sigaction()(TICK, &program_action, NULL);
}

static stack_t own_signal_stack(void) {
  return (stack_t){.ss_sp = this_thread->signal_stack,
                   .ss_size = SIGNAL_STACK_BYTES};
}

static void note_signal_stack(const stack_t *stack) {
  uint64_t low = (uint64_t)stack->ss_sp;
  int automatic = this_thread && this_thread->stack_low <= low &&
                  low < this_thread->stack_high;
  size_t frame_bytes = getauxval(AT_MINSIGSTKSZ);
  int small = stack->ss_size < (frame_bytes ?: 8192) + HANDLER_BYTES;
  if (has_signal_stacks && !automatic && !small)
    return;
  has_signal_stacks = 1;
  has_unsound_signal_stack |= automatic || small;
  choose_stack();
}

void provide_signal_stack(void) {
  stack_t present, own = own_signal_stack();
  if (CALL(sigaltstack, NULL, &present) || present.ss_sp == own.ss_sp)
    return;
  if (present.ss_flags & SS_DISABLE)
    CALL(sigaltstack, &own, NULL);
  else /* set before this library started, when no fiber had been noted */
    note_signal_stack(&present);
}

void release_signal_stack(void) {
  stack_t present, none = {.ss_flags = SS_DISABLE};
  if (!CALL(sigaltstack, NULL, &present) &&
      present.ss_sp == this_thread->signal_stack)
    CALL(sigaltstack, &none, NULL);
}

/* What follows stands in for libc, so that the program sees no difference. */

EXPORTED int sigaltstack(const stack_t *stack, stack_t *old) {
  if (!is_relocated() || !this_thread)
    return libc_result(CALL(sigaltstack, stack, old));
  int saved = errno;
  stack_t own = own_signal_stack();
  if (stack && (stack->ss_flags & SS_DISABLE))
    stack = &own;
  else if (stack && sampling)
    note_signal_stack(stack);
  errno = saved;
  long result = CALL(sigaltstack, stack, old);
  if (!result && old && old->ss_sp == own.ss_sp)
    *old = (stack_t){.ss_flags = SS_DISABLE};
  return libc_result(result);
}

/* The arguments cannot be counted before they are passed on, so this passes
 * more than any program gives. */
#define EIGHT(each, x)                                                         \
  each(x##0), each(x##1), each(x##2), each(x##3), each(x##4), each(x##5),      \
      each(x##6), each(x##7)
#define MANY(each)                                                             \
  EIGHT(each, a), EIGHT(each, b), EIGHT(each, c), EIGHT(each, d)
#define PARAMETER(name) long name
#define ARGUMENT(name) name
EXPORTED void own_makecontext(ucontext_t *, void (*)(void), int,
                              MANY(PARAMETER)) __asm__("makecontext");
__attribute__((no_sanitize_address)) void own_makecontext(ucontext_t *context,
                                                          void (*routine)(void),
                                                          int count,
                                                          MANY(PARAMETER)) {
  ensure_started();
  if (!has_small_fibers && context->uc_stack.ss_size < ROOMY_FIBER_BYTES) {
    has_fibers = has_small_fibers = 1;
    choose_stack();
  }
  NEXT(makecontext)(context, routine, count, MANY(ARGUMENT));
}

static const sigset_t *with_tick_open(int how, const sigset_t *set,
                                      sigset_t *copy) {
  if (!sampling || !set)
    return set;
  *copy = *set;
  if (how != SIG_UNBLOCK)
    sigdelset(copy, TICK);
  else if (masked_by_us) /* as after a jump out of a handler */
    sigaddset(copy, TICK);
  return copy;
}

EXPORTED int pthread_sigmask(int how, const sigset_t *set, sigset_t *old) {
  sigset_t copy;
  if (!is_relocated())
    return -CALL(rt_sigprocmask, how, set, old, KERNEL_MASK_BYTES);
  return next_pthread_sigmask()(how, with_tick_open(how, set, &copy), old);
}

EXPORTED int sigprocmask(int how, const sigset_t *set, sigset_t *old) {
  sigset_t copy;
  if (!is_relocated())
    return libc_result(CALL(rt_sigprocmask, how, set, old, KERNEL_MASK_BYTES));
  return next_sigprocmask()(how, with_tick_open(how, set, &copy), old);
}

/* A tick must not add its frame to a handler's on the program's signal stack.
 */
static int set_masking_tick(int number, const struct sigaction *action,
                            struct sigaction *old) {
  struct sigaction copy;
  uint64_t bit = 1ull << ((number - 1) & 63), before = masked_by_us & bit;
  int adds = sampling && action && (action->sa_flags & SA_ONSTACK) &&
             !sigismember(&action->sa_mask, TICK);
  if (adds) {
    copy = *action;
    sigaddset(&copy.sa_mask, TICK);
  }
  if (next_sigaction()(number, adds ? &copy : action, old))
    return -1;
  if (old && before)
    sigdelset(&old->sa_mask, TICK);
  if (adds)
    __atomic_or_fetch(&masked_by_us, bit, __ATOMIC_RELAXED);
  else if (action)
    __atomic_and_fetch(&masked_by_us, ~bit, __ATOMIC_RELAXED);
  return 0;
}

#if defined(__x86_64__)
void return_from_signal(void) __attribute__((visibility("hidden")));
__asm__(".pushsection .text\n"
        "return_from_signal: mov $15, %eax\n" /* rt_sigreturn */
        "syscall\n"
        ".popsection");
#endif

/* For a resolver that tries an instruction under a handler for SIGILL. */
static int set_without_libc(int number, const struct sigaction *action,
                            struct sigaction *old) {
  struct {
    sighandler_t handler;
    unsigned long flags;
    void (*restorer)(void);
    unsigned long mask;
  } given = {0}, before = {0};
  if (action) {
    given.handler = action->sa_handler;
    given.flags = (unsigned)action->sa_flags;
    given.mask = action->sa_mask.__val[0];
#if defined(__x86_64__)
    given.flags |= 0x04000000; /* SA_RESTORER */
    given.restorer = return_from_signal;
#endif
  }
  long result = CALL(rt_sigaction, number, action ? &given : NULL, &before,
                     KERNEL_MASK_BYTES);
  if (old && !result) {
    old->sa_handler = before.handler;
    old->sa_flags = before.flags;
    old->sa_mask.__val[0] = before.mask;
  }
  return libc_result(result);
}

EXPORTED int sigaction(int number, const struct sigaction *action,
                       struct sigaction *old) {
  if (!is_relocated())
    return set_without_libc(number, action, old);
  if (number != TICK || !sampling)
    return set_masking_tick(number, action, old);
  struct sigaction before = program_action;
  if (action)
    program_action = *action;
  if (old)
    *old = before;
  if ((before.sa_flags ^ program_action.sa_flags) & SA_ONSTACK)
    install_handler(NULL);
  return 0;
}

static sighandler_t set_handler(int number, sighandler_t handler) {
  struct sigaction action, old;
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  action.sa_mask.__val[0] = 0;
  if (!is_relocated())
    return set_without_libc(number, &action, &old) ? SIG_ERR : old.sa_handler;
  sigemptyset(&action.sa_mask);
  return sigaction(number, &action, &old) ? SIG_ERR : old.sa_handler;
}

/* Which of these a call of `signal` reaches depends on the language mode. */
typedef sighandler_t setter(int, sighandler_t);
#define SETTERS(each)                                                          \
  each(signal) each(__sysv_signal) each(sysv_signal) each(bsd_signal)          \
      each(ssignal) each(sigset)
#define DEFINE(name)                                                           \
  static setter *next_##name;                                                  \
  EXPORTED setter own_##name __asm__(#name);                                   \
  sighandler_t own_##name(int number, sighandler_t handler) {                  \
    if (!is_relocated() || (number == TICK && sampling))                       \
      return set_handler(number, handler);                                     \
    if (!next_##name)                                                          \
      next_##name = (setter *)dlsym(RTLD_NEXT, #name);                         \
    return next_##name(number, handler);                                       \
  }
SETTERS(DEFINE)

/* Handlers may call these, and must not be the first to look them up. No system
 * call may be made yet, in case of a sandbox. */
void look_up_signal_functions(void) {
  next_sigaction();
  next_sigprocmask();
  next_pthread_sigmask();
#define LOOK_UP(name) next_##name = (setter *)dlsym(RTLD_NEXT, #name);
  SETTERS(LOOK_UP)
}
