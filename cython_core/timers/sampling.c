/* Writes samples and the other records to the ring. */

#include "timers.h"

#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <time.h>

enum {
  PAGE_BYTES = 4096, /* or a multiple */
  /* A whole stack is copied if it is this small, and the ring has the room. */
  MOST_STACK_BYTES = 5 << 18,
  LEAST_STACK_BYTES = 8192,
  /* More than two ticks at the lowest usual rate. */
  LATE_NS = 21000000
};

struct record_origin origin(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (struct record_origin){process_id, CALL(gettid),
                                now.tv_sec * 1000000000ull + now.tv_nsec,
                                sched_getcpu(), 0};
}

/* Thread 0 is the caller. The id is laid out as in the kernel's
 * include/linux/posix-timers_types.h. */
uint64_t thread_clock_ns(int tid, int clock) {
  struct timespec used = {0, 0};
  CALL(clock_gettime, (int)(~(unsigned)tid << 3 | 4 | clock), &used);
  return used.tv_sec * 1000000000ull + used.tv_nsec;
}

void tell_word(uint32_t type, uint64_t word) {
  struct word_record record = {{type, 0, sizeof record}, word, origin()};
  greencc_ring_write(ring, &record, sizeof record / 8, NULL);
}

void tell_name(uint16_t flags) {
  struct record_origin from = origin();
  struct {
    struct name_record fixed;
    char name[16];
    struct record_origin origin;
  } record = {
      {{PERF_RECORD_COMM, flags, sizeof record}, from.pid, from.tid}, "", from};
  if (!kernel_only && !CALL(prctl, PR_GET_NAME, record.name))
    greencc_ring_write(ring, &record, sizeof record / 8, NULL);
}

static struct rusage own_usage(void) {
  struct rusage used = {0};
  CALL(getrusage, RUSAGE_THREAD, &used);
  return used;
}

static uint64_t faults_in(struct rusage used) {
  return used.ru_minflt + used.ru_majflt;
}

/* Returns the thread's page faults so far. */
uint64_t tell_usage(enum usage_moment moment, struct record_origin from) {
  struct rusage used = own_usage();
  struct usage_record record = {{GREENCC_USAGE, moment, sizeof record},
                                thread_clock_ns(0, EXACT_CLOCK),
                                used.ru_nvcsw,
                                used.ru_nivcsw,
                                faults_in(used),
                                this_thread->own_faults,
                                from};
  this_thread->own_faults = 0;
  if (!kernel_only)
    greencc_ring_write(ring, &record, sizeof record / 8, NULL);
  return record.page_faults;
}

void tell_last_usage_of(int tid) {
  if (kernel_only)
    return;
  struct usage_record record = {
      .header = {GREENCC_USAGE, USAGE_AT_END, sizeof record},
      .cpu_ns = thread_clock_ns(tid, EXACT_CLOCK),
      .origin = origin()};
  record.origin.tid = tid;
  read_usage(tid, &record);
  if (record.cpu_ns)
    greencc_ring_write(ring, &record, sizeof record / 8, NULL);
}

/* A program may protect pages of its own stack. The kernel reads a new mask
 * before it rejects an unknown action, which makes this a safe test. */
static int is_readable(uint64_t address) {
  return CALL(rt_sigprocmask, -1, address, NULL, KERNEL_MASK_BYTES) != -EFAULT;
}

static uint64_t bytes_to_copy(uint64_t sp, int on_own_stack) {
  uint64_t end = (sp | (PAGE_BYTES - 1)) + 1, high = this_thread->stack_high;
  /* Above a fiber's stack may lie memory that another thread is unmapping. */
  if (!on_own_stack)
    return is_readable(sp) ? (end - sp) & ~7ull : 0;
  long used = 8 * (__atomic_load_n(&ring->head, __ATOMIC_RELAXED) -
                   __atomic_load_n(&ring->tail, __ATOMIC_RELAXED));
  long room = (long)sizeof ring->words / 4 * 3 - used;
  if (high - sp > MOST_STACK_BYTES || (long)(high - sp) > room)
    high = sp + LEAST_STACK_BYTES < high ? sp + LEAST_STACK_BYTES : high;
  for (end -= PAGE_BYTES; end < high && is_readable(end);)
    end += PAGE_BYTES;
  end = end < high ? end : high;
  return end > sp ? (end - sp) & ~7ull : 0;
}

/* A stack holds the gaps that a sanitizer puts between variables. */
__attribute__((no_sanitize_address)) static void
write_with_stack(const void *record, size_t bytes, uint64_t stack) {
  greencc_ring_write(ring, record, bytes / 8, (const void *)stack);
}

static void tell_stack_parts(uint64_t low, uint64_t high,
                             struct record_origin from) {
  for (uint64_t size; low < high; low += size) {
    size = high - low < LARGEST_COPY_BYTES ? high - low : LARGEST_COPY_BYTES;
    struct sample_record part = {
        {GREENCC_STACK_PART, 0, sizeof part + size}, low, from, 0};
    write_with_stack(&part, sizeof part, low);
  }
}

/* Returns whether the thread was on its own stack.
 *
 * The signal waits until the thread is back in user mode, but the kernel has
 * booked the tick that raised it as user time or as system time. */
int take_sample(const mcontext_t *state) {
  struct thread *thread = this_thread;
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
  int on_own_stack = thread->stack_low <= sp && sp < thread->stack_high;
  uint64_t ticked = thread_clock_ns(0, TICKED_CLOCK) - thread->ticked_ns;
  uint64_t user =
      thread_clock_ns(0, USER_TICKED_CLOCK) - thread->user_ticked_ns;
  thread->ticked_ns += ticked;
  thread->user_ticked_ns += user;
  int in_kernel = user < ticked / 2;
  if (!ticked || (kernel_only && !in_kernel))
    return on_own_stack;
  if (!kernel_only && user > LATE_NS &&
      (thread->blocked_ns += user) > thread->ticked_ns / 20 &&
      thread->blocked_ns > 3 * LATE_NS)
    tell_word(GREENCC_OBSTACLE, TICKS_BLOCKED);

  tell_mapping_of(ip);
  tell_mappings_at_times();
  struct record_origin from = origin();
  uint64_t faults = tell_usage(USAGE_AT_SAMPLE, from);
  if (with_stacks)
    record.size = bytes_to_copy(sp, on_own_stack);
  if (record.size > LARGEST_COPY_BYTES) {
    tell_stack_parts(sp + LARGEST_COPY_BYTES, sp + record.size, from);
    record.size = LARGEST_COPY_BYTES;
  }
  record.fixed = (struct sample_record){
      {PERF_RECORD_SAMPLE,
       AT_TICK | (in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER),
       with_stacks ? sizeof record + record.size : sizeof record.fixed},
      in_kernel ? 0 : ip,
      from,
      ticked};
  write_with_stack(&record, sizeof record, sp);
  thread->own_faults = faults_in(own_usage()) - faults;
  return on_own_stack;
}
