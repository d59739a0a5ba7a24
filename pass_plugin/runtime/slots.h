/* Makes groups of slots. Under `greencc run` a group is a shared mapping of a
 * file in the recorder's folder, so nothing is flushed and no crash loses it.
 * Otherwise it is anonymous memory. */

#ifndef GREENCC_SLOTS_H
#define GREENCC_SLOTS_H

#include "recorder.h"

enum {
  /* Each is a mapping, and the kernel allows a process 65,530 of those. */
  MOST_FILES = 16384,
  SLOT_ALIGNMENT = 128, /* processors fetch cache lines in pairs */
};

/* What a group's `flags` tell the recorder. */
enum {
  SLOT_SHARED = 1,    /* some thread had to count in another's slot */
  FORK_SHARED = 2,    /* a child's live frames go on in its parent's slot */
  MODULE_MISSING = 4, /* a later module could make no file */
  IN_SANDBOX = 8,     /* which is the cause of the above */
  EARLY_THREAD = 16,  /* one may still be counting in the section itself */
  ENDED = 32, /* the module's destructors have run, and `at_end` is filled in */
};

/* The first 4,096 bytes of a group. The slots follow. */
struct group {
  word magic; /* written last */
  word counter_bytes;
  word created[2]; /* seconds and nanoseconds since the epoch */
  struct {
    unsigned taken,
        own;  /* the second is the slot of the thread that ran them */
    word sum; /* of the counters in all the other slots */
  } at_end;
  word flags;
  struct group *earlier;
  word taken; /* it goes on rising when all are */
  word modified_ns;
  word slots, slot_bytes;
  char mapping[PATH_BYTES];
};
_Static_assert(sizeof(struct group) == 4096, "the recorder relies on this");
/* A file's mode tells what a full disk or a stray write could keep its header
 * from telling. */
enum { BEGUN = 0600, FAILED = 0400, READY = 0700 };
#define MAGIC 0x32544f4c53434347 /* "GCCSLOT2" */

static word slot_bytes(word counter_bytes) {
  return (counter_bytes + SLOT_ALIGNMENT - 1) & -SLOT_ALIGNMENT;
}

static word group_bytes(word slots, word counter_bytes) {
  return sizeof(struct group) + slots * slot_bytes(counter_bytes);
}

SMALL struct group *map_memory(void *address, word slots, word counter_bytes) {
  struct group *group = map(address, group_bytes(slots, counter_bytes),
                            MAP_PRIVATE_ANONYMOUS, -1);
  if (group)
    group->slots = slots;
  return group;
}

/* Maps a new file, at `address` if one is given. */
SMALL struct group *map_file(void *address, word slots, word counter_bytes,
                             struct recorder *recorder) {
  if (!address && __atomic_fetch_add(&recorder->process->files, 1,
                                     __ATOMIC_RELAXED) >= MOST_FILES)
    return 0;
  word bytes = group_bytes(slots, counter_bytes), limit[2], now[2];
  SYSTEM(SYS_GETRLIMIT, RLIMIT_FSIZE, limit);
  SYSTEM(SYS_CLOCK_GETTIME, CLOCK_REALTIME, now);
  word tid = SYSTEM(SYS_GETTID);
  /* No longer than it must be, since this may be a fiber's small stack. */
  char path[recorder->folder_length + sizeof "/0123456789abcdef"];
  char *end = copy(path, recorder->folder, sizeof path);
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
  struct group *group = failed ? 0 : map(address, bytes, MAP_SHARED, file);
  if (group) {
    group->counter_bytes = counter_bytes;
    group->created[0] = now[0];
    group->created[1] = now[1];
    group->modified_ns = recorder->modified_ns;
    group->slots = slots;
    group->slot_bytes = slot_bytes(counter_bytes);
    copy(group->mapping, recorder->mapping, PATH_BYTES);
    __atomic_store_n(&group->magic, MAGIC, __ATOMIC_RELEASE);
    recorder->process->last_flags = &group->flags;
  }
  SYSTEM(SYS_FCHMOD, file, group ? READY : FAILED);
  SYSTEM(SYS_CLOSE, file);
  return group;
}

#endif
