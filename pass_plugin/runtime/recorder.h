/* Finds the recorder of `greencc run` as a module is loaded. This makes only
 * the calls that a dynamic loader makes, and opens files only to read them, so
 * that it is safe in a sandbox that the module was loaded into. */

#ifndef GREENCC_RECORDER_H
#define GREENCC_RECORDER_H

#include "system.h"

enum { PATH_BYTES = 4000 };

/* What the modules of a process share. The first maps the recorder's file
 * privately, and the others find that mapping. */
struct process {
  word usual_sandbox; /* the recorder's own seccomp mode plus its filters */
  word sandboxed;     /* a system call of ours might kill the process */
  word entry;         /* the executable's first instruction */
  word may_sandbox;   /* the executable imports a way to do so */
  word sees_sandbox;  /* it has probes, which will set `sandboxed` first */
  word files;         /* of slots, made so far */
  word *last_flags;   /* in the latest of them */
};

struct recorder {
  const struct texts *texts;
  struct process *process;
  word low, high;   /* the module's code */
  word modified_ns; /* of the module's file when it was loaded, or 0 */
  word sandbox, threads;
  word folder_length;
  char folder[PATH_BYTES];
  char mapping[PATH_BYTES]; /* the module's line in /proc/self/maps */
};

SMALL char *copy(char *to, const char *from, word most) {
  while (--most && *from)
    *to++ = *from++;
  *to = 0;
  return to;
}

/* What follows `prefix` in `text`, or null if it does not start so. */
SMALL const char *after(const char *text, const char *prefix) {
  while (*prefix)
    if (*text++ != *prefix++)
      return 0;
  return text;
}

SMALL word read_number(const char *digit, word base) {
  word number = 0;
  for (; *digit >= '0'; digit++)
    number = number * base + (*digit & 15) + (*digit >> 6) * 9;
  return number;
}

SMALL const char *skip_to(const char *text, char wanted) {
  while (*text && *text != wanted)
    text++;
  return text;
}

/* Opens a file of /proc/self. Those are empty once the main thread has exited,
 * but emulators know no other name for them. */
SMALL long open_own(const struct texts *texts, const char *name) {
  char path[32];
  copy(copy(path, texts->process, 32), name, 8);
  long file = SYSTEM(SYS_OPENAT, AT_FDCWD, path, O_CLOEXEC);
  if (SYSTEM(SYS_PREAD, file, path, 1, 0) > 0)
    return file;
  SYSTEM(SYS_CLOSE, file);
  copy(copy(path, texts->thread, 32), name, 8);
  return SYSTEM(SYS_OPENAT, AT_FDCWD, path, O_CLOEXEC);
}

SMALL long open_beside(struct recorder *recorder, const char *ending) {
  char path[recorder->folder_length + sizeof recorder->texts->process_file];
  copy(copy(path, recorder->folder, sizeof path), ending,
       sizeof recorder->texts->process_file);
  return SYSTEM(SYS_OPENAT, AT_FDCWD, path, O_CLOEXEC | O_NONBLOCK);
}

/* Passes each item of an open file to `take`, and closes the file. */
SMALL void scan(long file, char separator, struct recorder *recorder,
                void (*take)(struct recorder *, const char *)) {
  struct {
    char chunk[4096], item[PATH_BYTES];
  } *space = map(0, sizeof *space, MAP_PRIVATE_ANONYMOUS, -1);
  for (long length = 0, got = 0, at = 0; space; at++) {
    if (at == got) {
      at = 0;
      got = SYSTEM(SYS_READ, file, space->chunk, sizeof space->chunk);
      if (got <= 0)
        break;
    }
    if (space->chunk[at] == separator) {
      space->item[length] = 0;
      length = 0;
      take(recorder, space->item);
    } else if (length < PATH_BYTES - 1)
      space->item[length++] = space->chunk[at];
  }
  SYSTEM(SYS_CLOSE, file);
  if (space)
    SYSTEM(SYS_MUNMAP, space, sizeof *space);
}

SMALL void take_folder(struct recorder *recorder, const char *variable) {
  const char *folder = after(variable, recorder->texts->variable);
  if (folder)
    recorder->folder_length =
        copy(recorder->folder, folder, PATH_BYTES) - recorder->folder;
}

SMALL void take_mapping(struct recorder *recorder, const char *line) {
  const char *dash = skip_to(line, '-'), *path = skip_to(line, '/');
  word low = read_number(line, 16), high = read_number(dash + !!*dash, 16);
  if (low <= (word)take_mapping && (word)take_mapping < high) {
    word status[STAT_WORDS];
    recorder->low = low;
    recorder->high = high;
    copy(recorder->mapping, line, PATH_BYTES);
    if (!SYSTEM(SYS_FSTATAT, AT_FDCWD, path, status, 0))
      recorder->modified_ns =
          status[STAT_MTIME] * 1000000000 + status[STAT_MTIME + 1];
  }
  for (; *(path = skip_to(path, '.')); path++)
    if (after(path, recorder->texts->process_file))
      recorder->process = (struct process *)low;
}

SMALL void take_status(struct recorder *recorder, const char *line) {
  const char *tab = skip_to(line, '\t');
  word number = read_number(tab + !!*tab, 10);
  if (after(line, recorder->texts->seccomp_line))
    recorder->sandbox += number;
  else if (after(line, recorder->texts->threads_line))
    recorder->threads = number;
}

/* Whether an executable's dynamic symbols or libraries name a way to install a
 * seccomp filter. Even the raw system call needs prctl before it. */
SMALL int may_sandbox(const struct texts *texts, const word *header,
                      word count) {
  enum { HEADER_WORDS = 7, ADDRESS = 2 };
  word bias = 0, dynamic = 0, names = 0, bytes = 0;
  for (const word *at = header; count--; at += HEADER_WORDS)
    if ((unsigned)*at == PT_PHDR)
      bias = (word)header - at[ADDRESS];
    else if ((unsigned)*at == PT_DYNAMIC)
      dynamic = at[ADDRESS];
  if (!dynamic || dynamic + bias < (word)header) /* static, with no PT_PHDR */
    return 0;
  for (const word *tag = (word *)(dynamic + bias); *tag; tag += 2)
    if (*tag ==
        DT_STRTAB) /* glibc relocates this in place, and musl does not */
      names = tag[1] < bias ? tag[1] + bias : tag[1];
    else if (*tag == DT_STRSZ)
      bytes = tag[1];
  for (const char *at = (char *)names; names && bytes--; at++)
    if ((*at == 'p' && after(at, texts->prctl)) ||
        (*at == 's' && after(at, texts->seccomp)))
      return 1;
  return 0;
}

/* Null for a set-user-ID program, which must not create files where its caller
 * says. */
SMALL struct process *map_process(struct recorder *recorder) {
  const struct texts *texts = recorder->texts;
  word given[AT_SECURE + 1], pair[2];
  given[AT_PHDR] = given[AT_PHNUM] = given[AT_ENTRY] = 0;
  given[AT_SECURE] = 1;
  long file = open_own(texts, texts->auxv);
  while (SYSTEM(SYS_READ, file, pair, sizeof pair) == sizeof pair)
    if (pair[0] <= AT_SECURE)
      given[pair[0]] = pair[1];
  SYSTEM(SYS_CLOSE, file);
  if (given[AT_SECURE])
    return 0;
  file = open_beside(recorder, texts->process_file);
  struct process *process = 0;
  if (SYSTEM(SYS_PREAD, file, pair, 1, 0) >
      0) /* or touching it raises SIGBUS */
    process = map(0, sizeof *process, MAP_PRIVATE, file);
  SYSTEM(SYS_CLOSE, file);
  if (process) {
    process->entry = given[AT_ENTRY];
    process->may_sandbox =
        may_sandbox(texts, (word *)given[AT_PHDR], given[AT_PHNUM]);
  }
  return process;
}

/* Whether this module is to count into files. */
SMALL int find_recorder(struct recorder *recorder,
                        const struct module *module) {
  const struct texts *texts = recorder->texts = module->texts;
  char **variable = module->environment;
  if (!variable)
    scan(open_own(texts, texts->environ), 0, recorder, take_folder);
  while (variable && *variable)
    take_folder(recorder, *variable++);
  if (!recorder->folder_length)
    return 0;
  scan(open_own(texts, texts->maps), '\n', recorder, take_mapping);
  struct process *process = recorder->process;
  if (!recorder->high || !(process = process ?: map_process(recorder)))
    return 0;
  recorder->process = process;
  if (recorder->low <= process->entry && process->entry < recorder->high)
    process->sees_sandbox = 1;
  scan(SYSTEM(SYS_OPENAT, AT_FDCWD, texts->status, O_CLOEXEC), '\n', recorder,
       take_status);
  if (recorder->sandbox > process->usual_sandbox)
    process->sandboxed = 1;
  if (!process->sandboxed)
    return 1;
  /* Taking a byte from its pipe tells the recorder, and writes nothing. */
  char byte;
  long pipe = open_beside(recorder, texts->refusal_pipe);
  SYSTEM(SYS_READ, pipe, &byte, 1);
  SYSTEM(SYS_CLOSE, pipe);
  return 0;
}

#endif
