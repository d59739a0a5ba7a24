/* The perf records that samplers write and the decoder reads. */

#ifndef GREENCC_RECORDS_H
#define GREENCC_RECORDS_H

#include "../pass_plugin/include/greencc_ring.h"

#include <linux/perf_event.h>
#include <stdint.h>

#define SAMPLE_FIELDS                                                          \
  (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU |     \
   PERF_SAMPLE_PERIOD)

/* A sample may go on with the user's registers and the top of their stack:
 * a non-zero word, the registers, a size, that many bytes, and (from perf
 * only) how many of them are valid. The registers are those of STACK_REGISTERS,
 * by ascending bit. */
#define STACK_FIELDS (PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)
#if defined(__x86_64__)
enum { REGISTER_COUNT = 3, AT_FP = 0, AT_LINK = 0, AT_SP = 1, AT_IP = 2 };
#define STACK_REGISTERS (7ull << 6)
#else
enum { REGISTER_COUNT = 4, AT_FP = 0, AT_LINK = 1, AT_SP = 2, AT_IP = 3 };
#define STACK_REGISTERS (15ull << 29)
#endif
/* A record's size has 16 bits. */
enum { LARGEST_COPY_BYTES = 63 * 1024 };

/* Record types, beyond those of the kernel and of greencc_ring.h. */
enum {
  /* A usage_record of a thread's totals so far. Its misc is a usage_moment. */
  GREENCC_USAGE = 1100,
  /* A word_record with the address of a new thread's start function. */
  GREENCC_START_FUNCTION,
  /* A word_record with an obstacle. */
  GREENCC_OBSTACLE,
  /* A sample_record whose ip is an address, and then the stack at that address.
   * Parts come in order, before the sample whose copy they continue. */
  GREENCC_STACK_PART
};

/* In a sample's misc: it is the timers'. Perf sets this bit only in headers of
 * other types. */
enum { AT_TICK = 1 << 13 };

enum usage_moment { USAGE_AT_SAMPLE, USAGE_AT_START, USAGE_AT_END };

/* Why the timers do not sample something. */
enum obstacle {
  SANDBOX,
  LOCKED_MEMORY,
  NO_SAFE_STACK,
  NO_TIMER,
  TICKS_BLOCKED,
  THREAD_SANITIZER,
  OBSTACLES
};

/* The end of every record but a sample. */
struct record_origin {
  uint32_t pid, tid;
  uint64_t time_ns;
  uint32_t cpu, reserved;
};

struct sample_record {
  struct perf_event_header header;
  uint64_t ip;
  struct record_origin origin;
  uint64_t period_ns;
};

/* Followed by a padded path. */
struct mapping_record {
  struct perf_event_header header;
  uint32_t pid, tid;
  uint64_t address, size, offset;
  uint32_t major, minor;
  uint64_t inode, generation;
  uint32_t protection, flags;
};

/* Followed by a padded name. */
struct name_record {
  struct perf_event_header header;
  uint32_t pid, tid;
};

struct task_record {
  struct perf_event_header header;
  uint32_t pid, parent_pid, tid, parent_tid;
};

/* PERF_RECORD_READ: what one event counted in a thread that has ended. */
struct count_record {
  struct perf_event_header header;
  uint32_t pid, tid;
  uint64_t count;
};

struct usage_record {
  struct perf_event_header header;
  uint64_t cpu_ns, wakeups, preemptions, page_faults;
  uint64_t own_faults; /* in the handler, since the last record */
  struct record_origin origin;
};

struct word_record {
  struct perf_event_header header;
  uint64_t word;
  struct record_origin origin;
};

#endif
