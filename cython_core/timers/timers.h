/* Samples a program from inside, where perf_event_open cannot.
 *
 * `greencc run` preloads this library. Each thread gets a timer on its own CPU
 * clock, which cannot interrupt a sleep. The handler takes no lock that it
 * could wait for, and calls nothing that is not async-signal-safe. Where going
 * on could harm the program, the library stops and tells the recorder why. */

#ifndef GREENCC_TIMERS_H
#define GREENCC_TIMERS_H

#define _GNU_SOURCE
#include "../records.h"

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <ucontext.h>

#pragma GCC visibility push(hidden)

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

/* Returns minus the error. Unlike libc's, it is no point of cancellation, and
 * it works before this library has been relocated. */
static inline long direct_call(long number, long a, long b, long c, long d,
                               long e, long f) {
#if defined(__x86_64__)
  register long r10 __asm__("r10") = d, r8 __asm__("r8") = e,
                    r9 __asm__("r9") = f;
  __asm__ volatile("syscall"
                   : "+a"(number)
                   : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                   : "rcx", "r11", "memory");
  return number;
#else
  register long x8 __asm__("x8") = number, x0 __asm__("x0") = a,
                   x1 __asm__("x1") = b, x2 __asm__("x2") = c,
                   x3 __asm__("x3") = d, x4 __asm__("x4") = e,
                   x5 __asm__("x5") = f;
  __asm__ volatile("svc 0"
                   : "+r"(x0)
                   : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                   : "memory");
  return x0;
#endif
}

/* sandbox.c lists every call that is made while sampling. */
#define CALL(...) CALL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0)
#define CALL_PADDED(name, a, b, c, d, ...)                                     \
  direct_call(SYS_##name, (long)(a), (long)(b), (long)(c), (long)(d), 0, 0)

enum { SIGNAL_STACK_BYTES = 1 << 17, KERNEL_MASK_BYTES = 8 };

struct thread {
  struct thread *next, *next_free;
  char *signal_stack;
  int tid; /* 0 while this is free */
  int timer;
  uint64_t stack_low, stack_high;
  uint64_t ticked_ns, user_ticked_ns; /* as of its last sample */
  uint64_t own_faults;
  uint64_t blocked_ns; /* of user time, while its ticks were held back */
};

/* process.c */
extern struct greencc_ring *ring;
extern int sampling, with_stacks, kernel_only, process_id;
extern unsigned handlers_running;
void ensure_started(void);
void stop_sampling(enum obstacle reason);
int is_relocated(void);
long libc_result(long result);

/* threads.c */
extern PER_THREAD struct thread *this_thread;
int start_threads(void);
void restart_threads(void);
void stop_threads(void);
void tell_last_usages(void);
void unlock_signal_stacks(void);

/* signals.c */
void take_signal(void);
void return_signal(void);
void note_stack_size(size_t bytes);
void provide_signal_stack(void);
void release_signal_stack(void);
void look_up_signal_functions(void);

/* sampling.c */
struct record_origin origin(void);
uint64_t thread_clock_ns(int tid, int clock);
enum { TICKED_CLOCK, USER_TICKED_CLOCK, EXACT_CLOCK };
int take_sample(const mcontext_t *state);
void tell_word(uint32_t type, uint64_t word);
void tell_name(uint16_t flags);
uint64_t tell_usage(enum usage_moment moment, struct record_origin from);
void tell_last_usage_of(int tid);

/* proc.c */
void tell_mapping_of(uint64_t address);
void tell_mappings_at_times(void);
void forget_mappings(void);
long read_text(const char *path, char *text, size_t size);
uint64_t number_after(const char *text, const char *label);
void read_usage(int tid, struct usage_record *usage);

/* sandbox.c */
int inherited_sandbox_is_unsafe(const char *ring_path);
void look_up_sandbox_functions(void);

#pragma GCC visibility pop

#endif
