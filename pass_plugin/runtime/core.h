/* What the runtime's two parts tell each other. The core is compiled once, to
 * machine code that refers to nothing outside itself. runtime.c holds those
 * bytes, and all that needs a linker. */

#ifndef GREENCC_CORE_H
#define GREENCC_CORE_H

#include "abi.h"

typedef unsigned long word;

/* The recorder has two files beside its folder, named with the last two. */
#define EACH_TEXT(X)                                                           \
  X(variable, "GREENCC_RECORDING=")                                            \
  X(process, "/proc/self/")                                                    \
  X(thread, "/proc/thread-self/")                                              \
  X(environ, "environ")                                                        \
  X(maps, "maps")                                                              \
  X(auxv, "auxv")                                                              \
  X(status, "/proc/thread-self/status")                                        \
  X(seccomp_line, "Seccomp")                                                   \
  X(threads_line, "Threads:")                                                  \
  X(prctl, "prctl")                                                            \
  X(seccomp, "seccomp")                                                        \
  X(process_file, ".greencc-process")                                          \
  X(refusal_pipe, ".greencc-refusal")

struct texts {
#define FIELD(name, text) char name[sizeof text];
  EACH_TEXT(FIELD)
};

struct module {
  word *counters, *counters_end;
  struct greencc_hooks *hooks, *hooks_end;
  word look_up, tls_offset; /* for the hooks */
  char **environment;       /* null if libc has not started, or is not there */
  const struct texts *texts;
  void **state; /* where to keep it */
};

/* Until a thread has its slot, adding its word of TLS gives a negative address.
 */
#define NO_OFFSET (1UL << 63)

enum request {
  START, /* takes a struct module, and gives whether it is being recorded */
  FIND,  /* takes the state, and gives what this thread adds to an address */
  AFTER_FORK, /* takes the state */
  END,        /* takes the state, at exit or dlclose */
};

#endif
