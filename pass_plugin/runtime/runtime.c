/* Gives each thread its own copy of a module's counters: a "slot".
 *
 * Under `greencc run` a slot is a shared mapping of a file in the recorder's
 * folder, so nothing is flushed and no crash loses it. Otherwise it is
 * anonymous memory. This code runs in the middle of the program's functions and
 * signal handlers: it takes no lock, calls no library, leaves errno alone and
 * touches no vector register. Every object carries it, so it stays small. */

#include "abi.h"
#include "system.h"

#define EXPORTED __attribute__((visibility("hidden"), used))
#define OPTIONAL __attribute__((weak))
#define SMALL __attribute__((minsize, noinline, cold))
#if defined(__aarch64__)
#define CALLED_BY_POINTER __attribute__((target("branch-protection=bti")))
#else
#define CALLED_BY_POINTER
#endif

typedef unsigned long word;

enum {
  ENTRIES = GREENCC_TABLE_BYTES / sizeof(word),
  /* Each slot is a mapping, and the kernel allows a process 65,530 of those. */
  MOST_SLOTS = 16384,
  CLAIMED = 1, /* an owner that is no thread pointer */
  PATH_BYTES = 4000,
};

/* The first 4,096 bytes of a slot. The counters follow. */
struct slot {
  word magic; /* written last */
  word counter_bytes;
  word created[2]; /* seconds and nanoseconds since the epoch */
  word pid, tid;
  word shared; /* another thread or process had to count here too */
  struct slot *next;
  word entry;
  word modified_ns; /* of the module's file when it started, or 0 */
  word unused[2];
  char mapping[PATH_BYTES]; /* the module's line in /proc/self/maps */
};
_Static_assert(sizeof(struct slot) == 4096, "the recorder relies on this");
/* A slot's mode tells what a full disk or a stray write could keep its header
 * from telling. */
enum { BEGUN = 0600, FAILED = 0400, READY = 0700 };
static const word MAGIC = 0x31544f4c53434347; /* "GCCSLOT1" */

#define BOUND(side) __asm__(side GREENCC_TEXT(GREENCC_COUNTERS_SECTION))
extern char counters_start[] BOUND("__start_") OPTIONAL
    __attribute__((visibility("hidden")));
extern char counters_stop[] BOUND("__stop_") OPTIONAL
    __attribute__((visibility("hidden")));
extern char **__environ OPTIONAL;
extern char __dso_handle OPTIONAL __attribute__((visibility("hidden")));
int __register_atfork(void (*)(void), void (*)(void), void (*)(void),
                      void *) OPTIONAL;

EXPORTED struct state {
  /* An entry is written by its owner alone, and outlives it: a later thread
   * with the same thread pointer adds to the same slot. */
  word owner[ENTRIES], offset[ENTRIES];
  /* Threads that race to fill these in all write the same bytes. */
  enum { UNDECIDED, ALONE, RECORDED } mode;
  char folder[PATH_BYTES], mapping[PATH_BYTES];
  word folder_length;
  struct slot *recorded_slots;
  word slots_made, modified_ns;
} GREENCC_NAME(table);

/* Gigabytes of the program's own arrays may lie before it, out of the reach of
 * a relative address. */
static struct state *volatile state = &GREENCC_NAME(table);

static word counter_bytes(void) { return counters_stop - counters_start; }

SMALL static char *copy(char *to, const char *from, word most) {
  while (--most && *from)
    *to++ = *from++;
  *to = 0;
  return to;
}

SMALL static void *map(void *address, word bytes, int flags, long file) {
  long result = SYSTEM(SYS_MMAP, address, bytes, PROT_READ_WRITE,
                       flags | (address ? MAP_FIXED : 0), file);
  return result < 0 ? 0 : (void *)result;
}

static void *map_private(void *address) {
  return map(address, sizeof(struct slot) + counter_bytes(),
             MAP_PRIVATE_ANONYMOUS, -1);
}

/* Opens a file of /proc/self. Those are empty once the main thread has exited,
 * but emulators know no other name for them. */
SMALL static long open_own(const char *name) {
  char path[32];
  copy(copy(path, "/proc/self/", 32), name, 8);
  long file = SYSTEM(SYS_OPENAT, AT_FDCWD, path, O_CLOEXEC);
  if (SYSTEM(SYS_PREAD, file, path, 1, 0) > 0)
    return file;
  SYSTEM(SYS_CLOSE, file);
  copy(copy(path, "/proc/thread-self/", 32), name, 8);
  return SYSTEM(SYS_OPENAT, AT_FDCWD, path, O_CLOEXEC);
}

/* Passes each item of such a file to `wanted`, until it takes one. */
SMALL static void scan(const char *name, char separator,
                       int (*wanted)(const char *)) {
  struct {
    char chunk[4096], item[PATH_BYTES];
  } *space = map(0, sizeof *space, MAP_PRIVATE_ANONYMOUS, -1);
  if (!space)
    return;
  long file = open_own(name), length = 0;
  for (long got = 0, at = 0;; at++) {
    if (at == got) {
      at = 0;
      got = SYSTEM(SYS_READ, file, space->chunk, sizeof space->chunk);
      if (got <= 0)
        break;
    }
    if (space->chunk[at] == separator) {
      space->item[length] = 0;
      length = 0;
      if (wanted(space->item))
        break;
    } else if (length < PATH_BYTES - 1)
      space->item[length++] = space->chunk[at];
  }
  SYSTEM(SYS_CLOSE, file);
  SYSTEM(SYS_MUNMAP, space, sizeof *space);
}

SMALL CALLED_BY_POINTER static int take_folder(const char *variable) {
  for (const char *name = "GREENCC_RECORDING="; *name; name++)
    if (*variable++ != *name)
      return 0;
  state->folder_length =
      copy(state->folder, variable, sizeof state->folder) - state->folder;
  return 1;
}

SMALL CALLED_BY_POINTER static int take_mapping(const char *line) {
  /* Lines are in order of address, and start with "low-high ". */
  word high = 0;
  for (const char *digit = line; *digit > ' '; digit++)
    high = *digit == '-' ? 0 : high * 16 + (*digit & 15) + (*digit >> 6) * 9;
  if (high <= (word)take_mapping)
    return 0;
  copy(state->mapping, line, sizeof state->mapping);
  while (*line && *line != '/')
    line++;
  word status[STAT_WORDS];
  if (!SYSTEM(SYS_FSTATAT, AT_FDCWD, line, status, 0))
    state->modified_ns =
        status[STAT_MTIME] * 1000000000 + status[STAT_MTIME + 1];
  return 1;
}

/* A set-user-ID program must not create files where its caller says. */
static int is_unprivileged(void) {
  long file = open_own("auxv");
  word pair[2] = {0, 1};
  while (pair[0] != AT_SECURE &&
         SYSTEM(SYS_READ, file, pair, sizeof pair) == sizeof pair) {
  }
  SYSTEM(SYS_CLOSE, file);
  return pair[0] == AT_SECURE && !pair[1];
}

SMALL static void decide(void) {
  if (__atomic_load_n(&state->mode, __ATOMIC_ACQUIRE) != UNDECIDED)
    return;
  char **variable = &__environ ? __environ : 0;
  if (!variable) /* libc has not started yet, or is not there */
    scan("environ", 0, take_folder);
  while (variable && *variable && !take_folder(*variable))
    variable++;
  if (*state->folder && is_unprivileged())
    scan("maps", '\n', take_mapping);
  __atomic_store_n(&state->mode, *state->mapping ? RECORDED : ALONE,
                   __ATOMIC_RELEASE);
}

/* Maps a new file as the slot of a table entry, at `address` if one is given.
 */
SMALL static struct slot *map_file(void *address, word entry) {
  word bytes = sizeof(struct slot) + counter_bytes(), limit[2], now[2];
  SYSTEM(SYS_GETRLIMIT, RLIMIT_FSIZE, limit);
  SYSTEM(SYS_CLOCK_GETTIME, CLOCK_REALTIME, now);
  word tid = SYSTEM(SYS_GETTID);
  /* No longer than it must be, since this may be a fiber's small stack. */
  char path[state->folder_length + sizeof "/0123456789abcdef"];
  char *end = copy(path, state->folder, state->folder_length + 1);
  *end++ = '/';
  for (word bits = tid << 40 | (now[0] & 1023) << 30 | now[1]; bits; bits /= 16)
    *end++ = 'a' + bits % 16;
  *end = 0;
  long file =
      SYSTEM(SYS_OPENAT, AT_FDCWD, path, O_CREATE_NEW | O_CLOEXEC, BEGUN);
  if (file < 0)
    return 0;
  /* The lock lasts as long as the mapping, and tells the recorder when it may
   * collect the file. Space is reserved, or a full disk would raise SIGBUS. */
  SYSTEM(SYS_FLOCK, file, LOCK_SH);
  long failed = limit[0] < bytes; /* passing it would raise SIGXFSZ */
  if (!failed)
    failed = SYSTEM(SYS_FALLOCATE, file, 0, 0, bytes);
  if (failed == -EOPNOTSUPP)
    failed = SYSTEM(SYS_FTRUNCATE, file, bytes);
  struct slot *slot = failed ? 0 : map(address, bytes, MAP_SHARED, file);
  if (!slot) {
    SYSTEM(SYS_FCHMOD, file, FAILED);
    SYSTEM(SYS_CLOSE, file);
    return 0;
  }
  slot->counter_bytes = counter_bytes();
  slot->created[0] = now[0];
  slot->created[1] = now[1];
  slot->pid = SYSTEM(SYS_GETPID);
  slot->tid = tid;
  slot->entry = entry;
  slot->modified_ns = state->modified_ns;
  copy(slot->mapping, state->mapping, sizeof state->mapping);
  __atomic_store_n(&slot->magic, MAGIC, __ATOMIC_RELEASE);
  SYSTEM(SYS_FCHMOD, file, READY);
  SYSTEM(SYS_CLOSE, file);
  slot->next = 0; /* a fork in another thread must find the list whole */
  while (!__atomic_compare_exchange_n(&state->recorded_slots, &slot->next, slot,
                                      0, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)) {
  }
  return slot;
}

static word offset_of(struct slot *slot) {
  /* With no slot at all, the section itself takes the increments. */
  return slot ? (word)(slot + 1) - (word)counters_start : 0;
}

/* Counting in another thread's slot may drop increments, but not all of them.
 */
static struct slot *borrow(void) {
  struct slot *slot = __atomic_load_n(&state->recorded_slots, __ATOMIC_ACQUIRE);
  if (slot)
    slot->shared = 1;
  return slot;
}

static struct slot *make_slot(word entry) {
  decide();
  struct slot *slot = 0;
  if (__atomic_fetch_add(&state->slots_made, 1, __ATOMIC_RELAXED) < MOST_SLOTS)
    slot = state->mode == RECORDED ? map_file(0, entry) : map_private(0);
  return slot ? slot : borrow();
}

/* What the calling thread adds to a counter's address. */
EXPORTED SMALL word GREENCC_NAME(find)(void) {
  word self = thread_pointer(), all = -1, blocked;
  for (word tried = 0; tried < 256; tried++) {
    word entry = ((self >> 8) + tried) % ENTRIES;
    word owner = __atomic_load_n(&state->owner[entry], __ATOMIC_RELAXED);
    if (!owner) {
      /* A signal handler must not meet an entry that is only half made. */
      SYSTEM(SYS_SIGPROCMASK, SIG_SETMASK, &all, &blocked, sizeof all);
      /* Nor must the child of a fork, whose threads reuse thread pointers. */
      if (__atomic_compare_exchange_n(&state->owner[entry], &owner, CLAIMED, 0,
                                      __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)) {
        state->offset[entry] = offset_of(make_slot(entry));
        __atomic_store_n(&state->owner[entry], owner = self, __ATOMIC_RELEASE);
      }
      SYSTEM(SYS_SIGPROCMASK, SIG_SETMASK, &blocked, 0, sizeof all);
    }
    if (owner == self)
      return state->offset[entry];
  }
  return offset_of(borrow());
}

/* Calls the above with every register kept, and answers in the word that the
 * caller left free on its stack. */
EXPORTED __attribute__((naked)) void GREENCC_NAME(lookup)(void) {
#define FIND GREENCC_TEXT(GREENCC_NAME(find))
#if defined(__x86_64__)
  __asm__("push %rbp; mov %rsp, %rbp\n"
          "push %rax; push %rcx; push %rdx; push %rsi; push %rdi\n"
          "push %r8; push %r9; push %r10; push %r11\n"
          "and $-16, %rsp; call " FIND "\n"
          "mov %rax, 16(%rbp); lea -72(%rbp), %rsp\n"
          "pop %r11; pop %r10; pop %r9; pop %r8\n"
          "pop %rdi; pop %rsi; pop %rdx; pop %rcx; pop %rax\n"
          "pop %rbp; ret");
#else
#define EACH_PAIR(op)                                                          \
  op " x0, x1, [sp]\n" op " x2, x3, [sp, 16]\n" op " x4, x5, [sp, 32]\n" op    \
     " x6, x7, [sp, 48]\n" op " x8, x9, [sp, 64]\n" op                         \
     " x10, x11, [sp, 80]\n" op " x12, x13, [sp, 96]\n" op                     \
     " x14, x15, [sp, 112]\n" op " x18, x30, [sp, 128]\n"
  __asm__("sub sp, sp, 144\n" EACH_PAIR("stp"));
  __asm__("bl " FIND "\nstr x0, [sp, 152]");
  __asm__(EACH_PAIR("ldp") "add sp, sp, 144\nret");
#endif
}

/* A child must stop counting in its parent's files. Addresses of counters are
 * live in registers, so each slot is replaced where it is. */
SMALL CALLED_BY_POINTER static void after_fork(void) {
  struct slot *slot = state->recorded_slots, *next;
  state->recorded_slots = 0;
  for (; slot; slot = next) {
    next = slot->next;
    word entry = slot->entry % ENTRIES;
    if (state->owner[entry] == thread_pointer()) {
      if (!map_file(slot, entry))
        slot->shared = 1;
    } else if (!slot->shared) {
      state->owner[entry] = 0;
      map_private(slot);
    }
  }
}

EXPORTED CALLED_BY_POINTER void GREENCC_NAME(start)(void) {
  /* Later, the program may have cleared its environment or hidden its /proc. */
  decide();
  if (__register_atfork)
    __register_atfork(0, 0, after_fork, &__dso_handle);
}
