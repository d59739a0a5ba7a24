/* Samples a program from inside, where the kernel refuses perf_event_open.
 *
 * `greencc run` preloads this library. Each thread gets a timer on its own CPU
 * clock, which cannot interrupt a sleep. The handler takes no lock that it
 * could wait for, and calls nothing that is not async-signal-safe. */

#define _GNU_SOURCE
#include "records.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <threads.h>
#include <ucontext.h>
#include <unistd.h>

/* Ignored by default, so it is harmless after exec or a reset of all handlers.
 */
#define TICK SIGURG

#define EXPORTED __attribute__((visibility("default")))
#define PER_THREAD __thread __attribute__((tls_model("initial-exec")))
#define NEXT(name)                                                             \
  ({                                                                           \
    static __typeof__(&name) next;                                             \
    next ? next : (next = (__typeof__(&name))dlsym(RTLD_NEXT, #name));         \
  })

enum { MOST_MAPPINGS = 4096, PATH_BYTES = 4096, SIGNAL_STACK_BYTES = 1 << 18 };

static struct greencc_ring *ring;
static pthread_key_t timer_key;
static struct sigaction program_action;
static unsigned long
    period_ns; /* a copy, as the program may write over the ring */
static int with_stacks;
static PER_THREAD uint64_t stack_low, stack_high;
static PER_THREAD void *signal_stack;

/* The code mappings that the recorder has been told of. */
static struct {
  uint64_t low, high;
} told[MOST_MAPPINGS];
static unsigned told_count;
static char telling;

static struct record_origin origin(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (struct record_origin){getpid(), syscall(SYS_gettid),
                                now.tv_sec * 1000000000ull + now.tv_nsec,
                                sched_getcpu(), 0};
}

/* Completes a record whose fixed part is followed by the given text. */
static void publish_text(struct perf_event_header *record, char *text) {
  size_t length = strlen(text), padded = length / 8 * 8 + 8;
  struct record_origin from = origin();
  memset(text + length, 0, padded - length);
  memcpy(text + padded, &from, sizeof from);
  record->size = text + padded + sizeof from - (char *)record;
  greencc_ring_write(ring, record, record->size / 8, NULL);
}

static int was_told(uint64_t address) {
  for (unsigned i = __atomic_load_n(&told_count, __ATOMIC_ACQUIRE); i--;)
    if (told[i].low <= address && address < told[i].high)
      return 1;
  return 0;
}

static uint64_t take_number(const char **text, unsigned base) {
  uint64_t value = 0;
  for (char digit; (digit = *(*text)++) >= '0' && digit != ':';)
    value = value * base + (digit > '9' ? digit - 'a' + 10 : digit - '0');
  return value;
}

/* A line is "low-high rwxp offset major:minor inode path". */
static void tell_mapping(const char *line) {
  static struct {
    struct mapping_record fixed;
    char path[PATH_BYTES + 64];
  } record;
  uint64_t low = take_number(&line, 16), high = take_number(&line, 16);
  if (line[2] != 'x' || (was_told(low) && was_told(high - 1)))
    return;
  line += 5;
  record.fixed = (struct mapping_record){.header.type = PERF_RECORD_MMAP2,
                                         .pid = getpid(),
                                         .address = low,
                                         .size = high - low};
  record.fixed.offset = take_number(&line, 16);
  record.fixed.major = take_number(&line, 16);
  record.fixed.minor = take_number(&line, 16);
  record.fixed.inode = take_number(&line, 10);
  strcpy(record.path, line + strspn(line, " "));
  publish_text(&record.fixed.header, record.path);
  unsigned count = told_count % MOST_MAPPINGS;
  told[count].low = low;
  told[count].high = high;
  __atomic_store_n(&told_count, count + 1, __ATOMIC_RELEASE);
}

static void tell_mappings(void) {
  static char chunk[4096], line[PATH_BYTES];
  if (__atomic_test_and_set(&telling, __ATOMIC_ACQUIRE))
    return;
  /* Raw calls, because libc's are points at which a thread can be cancelled. */
  long file =
      syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/maps", O_CLOEXEC);
  size_t length = 0;
  for (long got; (got = syscall(SYS_read, file, chunk, sizeof chunk)) > 0;)
    for (long at = 0; at < got; at++)
      if (chunk[at] == '\n') {
        line[length] = line[length + 1] = 0;
        length = 0;
        tell_mapping(line);
      } else if (length < sizeof line - 2)
        line[length++] = chunk[at];
  syscall(SYS_close, file);
  __atomic_clear(&telling, __ATOMIC_RELEASE);
}

static void tell_name(uint16_t flags) {
  struct {
    struct name_record fixed;
    char name[64];
  } record = {{{PERF_RECORD_COMM, flags, 0}, getpid(), syscall(SYS_gettid)},
              ""};
  prctl(PR_GET_NAME, record.name);
  publish_text(&record.fixed.header, record.name);
}

static void publish_sample(const mcontext_t *state, int missed) {
  struct {
    struct sample_record fixed;
    uint64_t present, registers[REGISTER_COUNT], size;
  } record = {.present = 1};
#if defined(__x86_64__)
  record.registers[AT_FP] = state->gregs[REG_RBP];
  record.registers[AT_SP] = state->gregs[REG_RSP];
  record.registers[AT_IP] = state->gregs[REG_RIP];
#else
  record.registers[AT_FP] = state->regs[29];
  record.registers[AT_LINK] = state->regs[30];
  record.registers[AT_SP] = state->sp;
  record.registers[AT_IP] = state->pc;
#endif
  uint64_t ip = record.registers[AT_IP], sp = record.registers[AT_SP];
  if (!was_told(ip))
    tell_mappings();
  /* On a fiber's stack there is no telling how much may be read. */
  if (with_stacks && stack_low <= sp && sp < stack_high)
    record.size =
        stack_high - sp < STACK_BYTES ? (stack_high - sp) & ~7ull : STACK_BYTES;
  /* The kernel looks at these timers only once a tick, and counts what it
   * missed. */
  record.fixed = (struct sample_record){
      {PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER,
       with_stacks ? sizeof record + record.size : sizeof record.fixed},
      ip,
      origin(),
      period_ns * (1 + missed)};
  greencc_ring_write(ring, &record, sizeof record / 8, (const void *)sp);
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
  int saved = errno;
  publish_sample(&((ucontext_t *)context)->uc_mcontext, info->si_overrun);
  errno = saved;
}

static void find_stack(void) {
  pthread_attr_t attributes;
  void *low;
  size_t size;
  if (stack_high || !with_stacks ||
      pthread_getattr_np(pthread_self(), &attributes))
    return;
  if (!pthread_attr_getstack(&attributes, &low, &size)) {
    stack_low = (uint64_t)low;
    stack_high = stack_low + size;
  }
  pthread_attr_destroy(&attributes);
}

/* A fiber's stack may have no room for a signal frame. */
static void provide_signal_stack(void) {
  stack_t present, own = {.ss_size = SIGNAL_STACK_BYTES};
  if (sigaltstack(NULL, &present) || !(present.ss_flags & SS_DISABLE) ||
      signal_stack)
    return;
  own.ss_sp = mmap(NULL, own.ss_size, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (own.ss_sp != MAP_FAILED && !sigaltstack(&own, NULL))
    signal_stack = own.ss_sp;
}

static void release_signal_stack(void) {
  stack_t present, none = {.ss_flags = SS_DISABLE};
  if (signal_stack && !sigaltstack(NULL, &present) &&
      (present.ss_sp != signal_stack || !sigaltstack(&none, NULL)))
    munmap(signal_stack, SIGNAL_STACK_BYTES);
}

static void start_timer(void) {
  struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
                           .sigev_signo = TICK,
                           .sigev_value.sival_ptr = &ring,
                           ._sigev_un._tid = syscall(SYS_gettid)};
  struct itimerspec every = {{0, period_ns}, {0, period_ns}};
  int timer;
  pthread_setspecific(timer_key, NULL);
  if (syscall(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &timer))
    return;
  pthread_setspecific(timer_key, (void *)(timer + 1L));
  provide_signal_stack();
  syscall(SYS_timer_settime, timer, 0, &every, NULL);
  sigset_t tick;
  sigemptyset(&tick);
  sigaddset(&tick, TICK);
  NEXT(pthread_sigmask)(SIG_UNBLOCK, &tick, NULL);
}

static void stop_timer(void *timer) {
  syscall(SYS_timer_delete, (long)timer - 1);
  release_signal_stack();
  tell_name(0);
}

static void after_fork(void) {
  told_count = telling = 0;
  tell_name(PERF_RECORD_MISC_COMM_EXEC);
  start_timer();
}

static void start_process(void) {
  const char *path = secure_getenv("GREENCC_TIMER_RING");
  int file = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
  if (file < 0)
    return;
  void *shared =
      mmap(NULL, sizeof *ring, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  if (shared == MAP_FAILED || pthread_key_create(&timer_key, stop_timer))
    return;
  struct sigaction action = {.sa_sigaction = on_signal,
                             .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
  /* No other handler may jump out of ours and leave a record unfinished. */
  sigfillset(&action.sa_mask);
  NEXT(sigaction)(TICK, &action, &program_action);
  ring = shared;
  period_ns = ring->period_ns;
  with_stacks = getenv("GREENCC_TIMER_STACKS") != NULL;
  find_stack();
  pthread_atfork(NULL, NULL, after_fork);
  after_fork();
}

/* Another library's constructor may run first, and start threads. */
static void ensure_started(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  int saved = errno;
  pthread_once(&once, start_process);
  errno = saved;
}

/* What follows stands in for libc, so that the program sees no difference. */

struct launch {
  void *(*routine)(void *);
  int (*c11_routine)(void *);
  void *argument;
};

static void *run_thread(void *pending) {
  struct launch launch = *(struct launch *)pending;
  free(pending);
  find_stack();
  start_timer();
  return launch.routine ? launch.routine(launch.argument)
                        : (void *)(intptr_t)launch.c11_routine(launch.argument);
}

static int launch_thread(pthread_t *thread, const pthread_attr_t *attributes,
                         struct launch launch) {
  struct launch *pending = malloc(sizeof launch);
  if (!pending)
    return EAGAIN;
  *pending = launch;
  int error = NEXT(pthread_create)(thread, attributes, run_thread, pending);
  if (error)
    free(pending);
  return error;
}

EXPORTED int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                            void *(*routine)(void *), void *argument) {
  ensure_started();
  if (!ring)
    return NEXT(pthread_create)(thread, attributes, routine, argument);
  return launch_thread(thread, attributes,
                       (struct launch){routine, NULL, argument});
}

EXPORTED int thrd_create(thrd_t *thread, thrd_start_t routine, void *argument) {
  ensure_started();
  if (!ring)
    return NEXT(thrd_create)(thread, routine, argument);
  return launch_thread(thread, NULL, (struct launch){NULL, routine, argument})
             ? thrd_error
             : thrd_success;
}

static const sigset_t *without_tick(const sigset_t *set, sigset_t *copy) {
  if (!ring || !set)
    return set;
  *copy = *set;
  sigdelset(copy, TICK);
  return copy;
}

EXPORTED int pthread_sigmask(int how, const sigset_t *set, sigset_t *old) {
  sigset_t copy;
  return NEXT(pthread_sigmask)(how, without_tick(set, &copy), old);
}

EXPORTED int sigprocmask(int how, const sigset_t *set, sigset_t *old) {
  sigset_t copy;
  return NEXT(sigprocmask)(how, without_tick(set, &copy), old);
}

EXPORTED int sigaction(int number, const struct sigaction *action,
                       struct sigaction *old) {
  if (number != TICK || !ring)
    return NEXT(sigaction)(number, action, old);
  struct sigaction before = program_action;
  if (action)
    program_action = *action;
  if (old)
    *old = before;
  return 0;
}

static sighandler_t keep_handler(sighandler_t handler) {
  struct sigaction action = {.sa_handler = handler}, old;
  sigaction(TICK, &action, &old);
  return old.sa_handler;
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
    if (!next_##name)                                                          \
      next_##name = (setter *)dlsym(RTLD_NEXT, #name);                         \
    return number == TICK && ring ? keep_handler(handler)                      \
                                  : next_##name(number, handler);              \
  }
SETTERS(DEFINE)

/* The next library may be loaded at the same address. */
EXPORTED int dlclose(void *library) {
  int result = NEXT(dlclose)(library);
  __atomic_store_n(&told_count, 0, __ATOMIC_RELEASE);
  return result;
}

__attribute__((constructor)) static void on_load(void) {
  /* Handlers may call these, and must not be the first to look them up. */
  sigprocmask(SIG_BLOCK, NULL, NULL);
  pthread_sigmask(SIG_BLOCK, NULL, NULL);
  sigaction(SIGINT, NULL, NULL);
#define LOOK_UP(name) next_##name = (setter *)dlsym(RTLD_NEXT, #name);
  SETTERS(LOOK_UP)
  ensure_started();
}
