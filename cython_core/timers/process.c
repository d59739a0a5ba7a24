/* Starts and stops the sampling of a process. */

#include "timers.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

struct greencc_ring *ring;
int sampling, with_stacks, kernel_only, process_id;
unsigned handlers_running;

extern void __tsan_init(void) __attribute__((weak));

/* Another library's ifunc resolver may call this one before the loader has
 * filled in its pointers, and so before it can reach libc. */
int is_relocated(void) {
  static const void *const volatile self = (const void *)&self;
  return self == (const void *)&self;
}

long libc_result(long result) {
  if (result >= 0 || result < -4095)
    return result;
  if (is_relocated())
    errno = -result;
  return -1;
}

static void announce_process(void) {
  process_id = CALL(getpid);
  handlers_running = 0;
  forget_mappings();
  tell_name(PERF_RECORD_MISC_COMM_EXEC);
}

static void after_fork(void) {
  if (!sampling)
    return;
  int saved = errno;
  announce_process();
  restart_threads();
  errno = saved;
}

static void start_process(void) {
  const char *path = secure_getenv("GREENCC_TIMER_RING");
  if (!path || inherited_sandbox_is_unsafe(path))
    return;
  int file = CALL(openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC);
  if (file < 0)
    return;
  ring = mmap(NULL, sizeof *ring, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  CALL(close, file);
  if (ring == MAP_FAILED)
    return;
  with_stacks = getenv("GREENCC_TIMER_STACKS") != NULL;
  kernel_only = getenv("GREENCC_TIMER_KERNEL_ONLY") != NULL;
  pthread_atfork(NULL, NULL, after_fork);
  announce_process();
  /* It must start each thread itself, and it holds signals back. */
  if (__tsan_init) {
    tell_word(GREENCC_OBSTACLE, THREAD_SANITIZER);
    return;
  }
  take_signal();
  sampling = 1;
  if (!start_threads())
    stop_sampling(NO_TIMER);
}

/* Another library's constructor may run first, and start threads. Before libc's
 * own has run, there is no environment to read. */
void ensure_started(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  if (!is_relocated() || !environ)
    return;
  int saved = errno;
  pthread_once(&once, start_process);
  errno = saved;
}

/* From its return on, the library makes no system call of its own. */
void stop_sampling(enum obstacle reason) {
  if (!__atomic_exchange_n(&sampling, 0, __ATOMIC_SEQ_CST))
    return;
  int saved = errno;
  stop_threads();
  while (__atomic_load_n(&handlers_running, __ATOMIC_SEQ_CST))
    CALL(sched_yield);
  return_signal();
  tell_word(GREENCC_OBSTACLE, reason);
  CALL(munmap, ring, sizeof *ring);
  errno = saved;
}

/* The ring counts against the limit on locked memory. */
EXPORTED int mlockall(int flags) {
  ensure_started();
  long result = CALL(mlockall, flags);
  if (sampling && result == -ENOMEM) {
    stop_sampling(LOCKED_MEMORY);
    result = CALL(mlockall, flags);
  } else if (sampling && !result) {
    CALL(munlock, ring, sizeof *ring);
    unlock_signal_stacks();
  }
  return libc_result(result);
}

__attribute__((constructor)) static void on_load(void) {
  look_up_signal_functions();
  look_up_sandbox_functions();
  ensure_started();
}

__attribute__((destructor)) static void on_unload(void) {
  __atomic_add_fetch(&handlers_running, 1, __ATOMIC_SEQ_CST);
  /* A child of vfork or of a raw clone has its parent's list of threads. */
  if (__atomic_load_n(&sampling, __ATOMIC_SEQ_CST) &&
      CALL(getpid) == process_id)
    tell_last_usages();
  __atomic_sub_fetch(&handlers_running, 1, __ATOMIC_SEQ_CST);
}
