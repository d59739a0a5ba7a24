/* Gives each thread a timer and a stack for the handler. */

#include "timers.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <threads.h>
#include <time.h>

enum {
  /* The kernel looks at CPU timers only at its tick, so this means each tick.
   */
  PERIOD_NS = 10000,
  /* Stacks are mapped in batches, since a process may have 65,530 mappings. */
  LARGEST_BATCH = 32,
  /* Room for libc's frames above a start function. */
  START_FRAMES_BYTES = 4096
};

struct batch {
  struct batch *next;
  size_t bytes;
  struct thread threads[LARGEST_BATCH];
};
enum { BATCH_HEAD_BYTES = 4096 };
_Static_assert(sizeof(struct batch) <= BATCH_HEAD_BYTES, "it must fit");

PER_THREAD struct thread *this_thread;

/* Held while a thread starts or ends, so that stop_threads can wait for that.
 */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_key_t ending_key;
static struct batch *batches;
static struct thread *all_threads, *free_threads;
static unsigned long thread_count, timer_count, most_timers;

static void add_batch(void) {
  size_t count =
      thread_count / 4 < LARGEST_BATCH ? thread_count / 4 + 1 : LARGEST_BATCH;
  size_t bytes = BATCH_HEAD_BYTES + count * SIGNAL_STACK_BYTES;
  struct batch *batch =
      mmap(NULL, bytes, PROT_READ | PROT_WRITE,
           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (batch == MAP_FAILED)
    return;
  CALL(munlock, batch, bytes); /* in case of mlockall(MCL_FUTURE) */
  batch->next = batches;
  batch->bytes = bytes;
  __atomic_store_n(&batches, batch, __ATOMIC_RELEASE);
  for (size_t i = 0; i < count; i++) {
    struct thread *thread = free_threads = &batch->threads[i];
    thread->next = all_threads;
    thread->next_free = i ? thread - 1 : NULL;
    thread->signal_stack =
        (char *)batch + BATCH_HEAD_BYTES + i * SIGNAL_STACK_BYTES;
    __atomic_store_n(&all_threads, thread, __ATOMIC_RELEASE);
  }
  thread_count += count;
}

void unlock_signal_stacks(void) {
  for (struct batch *batch = __atomic_load_n(&batches, __ATOMIC_ACQUIRE); batch;
       batch = batch->next)
    CALL(munlock, batch, batch->bytes);
}

static void free_thread(struct thread *thread) {
  thread->tid = 0;
  thread->next_free = free_threads;
  free_threads = thread;
}

static void find_stack(struct thread *thread, uint64_t outermost_frame) {
  pthread_attr_t attributes;
  void *low;
  size_t size;
  thread->stack_low = thread->stack_high = 0;
  if (pthread_getattr_np(pthread_self(), &attributes))
    return;
  if (!pthread_attr_getstack(&attributes, &low, &size)) {
    thread->stack_low = (uint64_t)low;
    thread->stack_high = (uint64_t)low + size;
  }
  pthread_attr_destroy(&attributes);
  /* What lies above is thread-local storage, which may be large. */
  if (outermost_frame &&
      outermost_frame + START_FRAMES_BYTES < thread->stack_high)
    thread->stack_high = outermost_frame + START_FRAMES_BYTES;
}

static int start_timer(struct thread *thread) {
  int tid = CALL(gettid);
  struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
                           .sigev_signo = TICK,
                           .sigev_value.sival_ptr = &ring,
                           ._sigev_un._tid = tid};
  struct itimerspec every = {{0, PERIOD_NS}, {0, PERIOD_NS}};
  uint64_t tick = 1ull << (TICK - 1);
  if (timer_count >= most_timers ||
      CALL(timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &thread->timer))
    return 0;
  timer_count++;
  thread->tid = tid;
  thread->own_faults = thread->blocked_ns = 0;
  thread->ticked_ns = thread_clock_ns(0, TICKED_CLOCK);
  thread->user_ticked_ns = thread_clock_ns(0, USER_TICKED_CLOCK);
  this_thread = thread;
  pthread_setspecific(ending_key, thread);
  provide_signal_stack();
  tell_usage(USAGE_AT_START, origin());
  CALL(timer_settime, thread->timer, 0, &every, NULL);
  CALL(rt_sigprocmask, SIG_UNBLOCK, &tick, NULL, KERNEL_MASK_BYTES);
  return 1;
}

static void begin_thread(uint64_t outermost_frame, uint64_t start_function) {
  pthread_mutex_lock(&lock);
  if (sampling) {
    if (!free_threads)
      add_batch();
    struct thread *thread = free_threads;
    if (thread)
      find_stack(thread, outermost_frame);
    if (thread && start_timer(thread))
      free_threads = thread->next_free;
    else
      tell_word(GREENCC_OBSTACLE, NO_TIMER);
    if (start_function) {
      tell_name(0);
      tell_mapping_of(start_function);
      tell_word(GREENCC_START_FUNCTION, start_function);
    }
  }
  pthread_mutex_unlock(&lock);
}

static void end_thread(void *ending) {
  struct thread *thread = ending;
  if (!sampling)
    return;
  pthread_mutex_lock(&lock);
  if (sampling && thread->tid == CALL(gettid)) {
    CALL(timer_delete, thread->timer);
    timer_count--;
    release_signal_stack();
    tell_name(0);
    tell_usage(USAGE_AT_END, origin());
    this_thread = NULL;
    free_thread(thread);
  }
  pthread_mutex_unlock(&lock);
}

int start_threads(void) {
  /* Each timer holds one of the user's queued signals. Half are left. */
  struct rlimit queued = {0, 0};
  getrlimit(RLIMIT_SIGPENDING, &queued);
  most_timers = queued.rlim_cur / 2;
  if (pthread_key_create(&ending_key, end_thread))
    return 0;
  begin_thread(0, 0);
  return 1;
}

/* In the child of a fork, which has one thread and no timers. */
void restart_threads(void) {
  struct thread *own = this_thread;
  lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  free_threads = NULL;
  timer_count = 0;
  for (struct thread *thread = all_threads; thread; thread = thread->next)
    if (thread != own)
      free_thread(thread);
  if (!own) {
    begin_thread(0, 0);
  } else if (!start_timer(own)) {
    own->tid = 0;
    tell_word(GREENCC_OBSTACLE, NO_TIMER);
  }
}

void stop_threads(void) {
  pthread_mutex_lock(&lock);
  for (struct thread *thread = all_threads; thread; thread = thread->next)
    if (thread->tid)
      CALL(timer_delete, thread->timer);
  pthread_mutex_unlock(&lock);
}

/* As the process exits. A signal handler may be the caller, so it takes no
 * lock. */
void tell_last_usages(void) {
  for (struct thread *thread = __atomic_load_n(&all_threads, __ATOMIC_ACQUIRE);
       thread; thread = thread->next)
    if (thread == this_thread)
      tell_usage(USAGE_AT_END, origin());
    else if (thread->tid)
      tell_last_usage_of(thread->tid);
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
  if (sampling)
    begin_thread((uint64_t)__builtin_frame_address(0),
                 launch.routine ? (uint64_t)launch.routine
                                : (uint64_t)launch.c11_routine);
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
  size_t bytes;
  if (sampling && attributes && !pthread_attr_getstacksize(attributes, &bytes))
    note_stack_size(bytes);
  if (!sampling)
    return NEXT(pthread_create)(thread, attributes, routine, argument);
  return launch_thread(thread, attributes,
                       (struct launch){routine, NULL, argument});
}

EXPORTED int thrd_create(thrd_t *thread, thrd_start_t routine, void *argument) {
  ensure_started();
  if (!sampling)
    return NEXT(thrd_create)(thread, routine, argument);
  return launch_thread(thread, NULL, (struct launch){NULL, routine, argument})
             ? thrd_error
             : thrd_success;
}
