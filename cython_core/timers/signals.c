/* Handles the timers' signal, on a stack that is safe, and hides that from the
 * program.
 *
 * The handler runs on a signal stack of ours. A thread has only one, though,
 * and the program's own may be too small or long since freed. So once the
 * program sets one that could be, the handler runs on the ordinary stack,
 * unless that may have no room for a signal frame. */

#include "timers.h"

#include <sys/auxv.h>
#include <unistd.h>

enum { HANDLER_BYTES = 4096, ROOMY_BYTES = 1 << 16 };

static struct sigaction program_action;
/* What the program has been seen to have. Each is only ever set. */
static int has_freeable_signal_stack, has_unsound_signal_stack, has_fibers,
    has_small_stacks;
/* The signals to whose handlers' masks TICK was added, and from whose it was
 * taken, as bits. */
static uint64_t masked_by_us, unmasked_by_us;

/* Boost.Context's. */
extern void jump_fcontext(void) __attribute__((weak));

#define GETTER(name)                                                           \
  static __typeof__(&name) next_##name(void) { return NEXT(name); }
GETTER(sigaction)
GETTER(sigprocmask)
GETTER(pthread_sigmask)

static void on_signal(int number, siginfo_t *info, void *context);

static int program_handles_tick(void) {
  return program_action.sa_handler != SIG_DFL &&
         program_action.sa_handler != SIG_IGN;
}

static void install_handler(struct sigaction *old) {
  int wanted = has_fibers || has_small_stacks || jump_fcontext ||
               (program_action.sa_flags & SA_ONSTACK);
  int on_stack =
      !has_unsound_signal_stack && (wanted || !has_freeable_signal_stack);
  int restarts =
      !program_handles_tick() || (program_action.sa_flags & SA_RESTART);
  struct sigaction action = {.sa_sigaction = on_signal,
                             .sa_flags = SA_SIGINFO |
                                         (restarts ? SA_RESTART : 0) |
                                         (on_stack ? SA_ONSTACK : 0)};
  /* No other handler may jump out of ours and leave a record unfinished. */
  sigfillset(&action.sa_mask);
  next_sigaction()(TICK, &action, old);
}

static void choose_stack(void) {
  if (has_small_stacks && has_unsound_signal_stack)
    stop_sampling(NO_SAFE_STACK);
  else if (sampling)
    install_handler(NULL);
}

void note_stack_size(size_t bytes) {
  if (!has_small_stacks && bytes < ROOMY_BYTES) {
    has_small_stacks = 1;
    choose_stack();
  }
}

/* A tick may be waiting behind the program's own signal, whose handler may
 * rewrite the context, as Go's does. So each signal samples. */
static void on_signal(int number, siginfo_t *info, void *context) {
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
  if ((info->si_code == SI_TIMER && info->si_value.sival_ptr == &ring) ||
      !program_handles_tick())
    return;
  if (program_action.sa_flags & SA_SIGINFO)
    program_action.sa_sigaction(number, info, context);
  else
    program_action.sa_handler(number);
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
  Dl_info owner;
  int freeable = !has_freeable_signal_stack && !dladdr(stack->ss_sp, &owner);
  if (!freeable && !automatic && !small)
    return;
  has_freeable_signal_stack |= freeable;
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
  note_stack_size(context->uc_stack.ss_size);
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

static void note_bit(uint64_t *bits, uint64_t bit, int value) {
  if (value)
    __atomic_or_fetch(bits, bit, __ATOMIC_RELAXED);
  else
    __atomic_and_fetch(bits, ~bit, __ATOMIC_RELAXED);
}

/* A tick must not add its frame to a handler's on the program's signal stack.
 * It should reach any other handler, or that one's time would go to its victim.
 */
static int set_masking_tick(int number, const struct sigaction *action,
                            struct sigaction *old) {
  struct sigaction copy;
  uint64_t bit = 1ull << ((number - 1) & 63);
  uint64_t was_masked = masked_by_us & bit, was_unmasked = unmasked_by_us & bit;
  int adds = 0, takes = 0;
  if (sampling && action) {
    int masks = sigismember(&action->sa_mask, TICK);
    adds = !masks && (action->sa_flags & SA_ONSTACK);
    takes =
        masks && !(action->sa_flags & SA_ONSTACK) && !program_handles_tick();
    copy = *action;
    (adds ? sigaddset : sigdelset)(&copy.sa_mask, TICK);
  }
  if (next_sigaction()(number, adds || takes ? &copy : action, old))
    return -1;
  if (old && (was_masked || was_unmasked))
    (was_masked ? sigdelset : sigaddset)(&old->sa_mask, TICK);
  if (action) {
    note_bit(&masked_by_us, bit, adds);
    note_bit(&unmasked_by_us, bit, takes);
  }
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
  /* A child of vfork shares these variables, and not the handlers. */
  if (sampling && CALL(getpid) != process_id)
    return next_sigaction()(number, action, old);
  if (number != TICK || !sampling)
    return set_masking_tick(number, action, old);
  struct sigaction before = program_action;
  if (action)
    program_action = *action;
  if (old)
    *old = before;
  if (action)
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
