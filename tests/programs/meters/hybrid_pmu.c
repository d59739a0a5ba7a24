/* Preloaded, it answers for the PMUs of a hybrid processor. CPU 0 is a P-core,
 * whose PMU has type 4, and CPU 1 an E-core, with type 10. Every hardware event
 * is the real task clock, tied to the CPU of the PMU that the kernel would
 * pick. With OLD_KERNEL set, an event cannot name its PMU. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/syscall.h>

enum { P_CORE = PERF_TYPE_RAW, E_CORE = 10, ARGUMENTS = 6 };

long syscall(long number, ...) {
  long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
  long words[ARGUMENTS];
  va_list arguments;
  va_start(arguments, number);
  for (int i = 0; i < ARGUMENTS; i++)
    words[i] = va_arg(arguments, long);
  va_end(arguments);

  struct perf_event_attr attr;
  if (number == SYS_perf_event_open &&
      (attr = *(struct perf_event_attr *)words[0]).type != PERF_TYPE_SOFTWARE) {
    int cpu = words[2], named = attr.config >> 32;
    int pmu = attr.type != PERF_TYPE_HARDWARE ? (int)attr.type
              : named                         ? named
              : cpu == 1                      ? E_CORE
                                              : P_CORE;
    if ((named && getenv("OLD_KERNEL")) || (pmu != P_CORE && pmu != E_CORE) ||
        (cpu >= 0 && (cpu == 1) != (pmu == E_CORE)))
      return errno = ENOENT, -1;
    attr.type = PERF_TYPE_SOFTWARE;
    attr.config = PERF_COUNT_SW_TASK_CLOCK;
    words[0] = (long)&attr;
    words[2] = cpu >= 0 ? cpu : pmu == E_CORE;
  }
  return real(number, words[0], words[1], words[2], words[3], words[4],
              words[5]);
}
