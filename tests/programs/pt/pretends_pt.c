// Preloaded into the real `perf record`, so that it runs its code for Intel PT
// on any x86-64 processor. SYSFS_PATH must make intel_pt a software event.
//
// The trace's buffer stays empty, but the kernel locks and accounts it. With
// WRITE_BYTES_PER_SECOND, perf's file is on a slow disk. With MOST_TRACE_BYTES,
// the kernel has no memory for a larger buffer.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

// perf prints what cpuid says, and then looks for Intel's name in the text.
int __vsnprintf_chk(char *text, size_t size, int flag, size_t room,
                    const char *format, va_list values) {
  if (!strcmp(format, "%s,%u,%u,%u$"))
    format = "GenuineIntel,6,85,4$";
  return REAL(__vsnprintf_chk)(text, size, flag, room, format, values);
}

static int is_perf_event(int descriptor) {
  struct stat status;
  return !fstat(descriptor, &status) && !status.st_size;
}

// A software event has no buffer for a trace, so another event's ring stands
// for it. That locks one page more.
void *mmap64(void *at, size_t size, int access, int flags, int descriptor,
             off64_t offset) {
  if (offset && flags == MAP_SHARED && is_perf_event(descriptor)) {
    const char *most = getenv("MOST_TRACE_BYTES");
    if (most && size > strtoul(most, NULL, 10)) {
      errno = ENOMEM;
      return MAP_FAILED;
    }
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                   .size = sizeof attr,
                                   .config = PERF_COUNT_SW_DUMMY,
                                   .exclude_kernel = 1};
    descriptor = syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
    size += getpagesize(), offset = 0;
  }
  return REAL(mmap64)(at, size, access, flags, descriptor, offset);
}

ssize_t write(int descriptor, const void *data, size_t size) {
  const char *rate = getenv("WRITE_BYTES_PER_SECOND");
  if (rate)
    usleep(size * 1e6 / atof(rate));
  return syscall(SYS_write, descriptor, data, size);
}
