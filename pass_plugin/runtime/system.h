/* Linux system calls without libc, which a program may lack, may not have
 * started yet, or may itself be implementing. */

#ifndef GREENCC_SYSTEM_H
#define GREENCC_SYSTEM_H

#include "core.h"

#if defined(__x86_64__)
#define BY_ISA(x86_64, aarch64) x86_64
#else
#define BY_ISA(x86_64, aarch64) aarch64
#endif

enum {
  SYS_READ = BY_ISA(0, 63),
  SYS_CLOSE = BY_ISA(3, 57),
  SYS_MMAP = BY_ISA(9, 222),
  SYS_MUNMAP = BY_ISA(11, 215),
  SYS_SIGPROCMASK = BY_ISA(14, 135),
  SYS_PREAD = BY_ISA(17, 67),
  SYS_NANOSLEEP = BY_ISA(35, 101),
  SYS_FLOCK = BY_ISA(73, 32),
  SYS_FTRUNCATE = BY_ISA(77, 46),
  SYS_FCHMOD = BY_ISA(91, 52),
  SYS_GETRLIMIT = BY_ISA(97, 163),
  SYS_GETTID = BY_ISA(186, 178),
  SYS_CLOCK_GETTIME = BY_ISA(228, 113),
  SYS_OPENAT = BY_ISA(257, 56),
  SYS_FSTATAT = BY_ISA(262, 79),
  SYS_FALLOCATE = BY_ISA(285, 47),
};

enum {
  AT_ENTRY = 9,
  AT_FDCWD = -100,
  AT_PHDR = 3,
  AT_PHNUM = 5,
  AT_SECURE = 23,
  CLOCK_REALTIME = 0,
  DT_STRSZ = 10,
  DT_STRTAB = 5,
  EOPNOTSUPP = 95,
  LOCK_SH = 1,
  MAP_SHARED = 1,
  MAP_PRIVATE = 2,
  MAP_PRIVATE_ANONYMOUS = 0x4022, /* and MAP_NORESERVE */
  MAP_FIXED = 0x10,
  O_CLOEXEC = 02000000,
  O_CREATE_NEW = 0302, /* O_RDWR | O_CREAT | O_EXCL */
  O_NONBLOCK = 04000,
  PROT_READ_WRITE = 3,
  PT_DYNAMIC = 2,
  PT_PHDR = 6,
  RLIMIT_FSIZE = 1,
  SIG_SETMASK = 2,
  STAT_MTIME = 11, /* in words */
  STAT_WORDS = 18,
};

/* One copy of each routine keeps the runtime small. */
#define SMALL __attribute__((noinline)) static

static inline long system_call(long number, long a, long b, long c, long d,
                               long e) {
#if defined(__x86_64__)
  register long r10 __asm__("r10") = d, r8 __asm__("r8") = e,
                    r9 __asm__("r9") = 0;
  __asm__ volatile("syscall"
                   : "+a"(number)
                   : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                   : "rcx", "r11", "memory");
  return number;
#else
  register long x8 __asm__("x8") = number, x0 __asm__("x0") = a,
                   x1 __asm__("x1") = b, x2 __asm__("x2") = c,
                   x3 __asm__("x3") = d, x4 __asm__("x4") = e,
                   x5 __asm__("x5") = 0;
  __asm__ volatile("svc 0"
                   : "+r"(x0)
                   : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                   : "memory");
  return x0;
#endif
}

#define SYSTEM_(number, a, b, c, d, e, ...)                                    \
  system_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e))
#define SYSTEM(...) SYSTEM_(__VA_ARGS__, 0, 0, 0, 0, 0, 0)

SMALL void *map(void *address, word bytes, int flags, long file) {
  long result = SYSTEM(SYS_MMAP, address, bytes, PROT_READ_WRITE,
                       flags | (address ? MAP_FIXED : 0), file);
  return result < 0 ? 0 : (void *)result;
}

static inline word thread_pointer(void) {
  word pointer;
  __asm__ volatile(BY_ISA("movq %%fs:0, %0", "mrs %0, tpidr_el0")
                   : "=r"(pointer));
  return pointer;
}

#endif
