// Asks for a program's heap on transparent huge pages. `greencc tune` compiles
// this with one of GLIBC, MIMALLOC, JEMALLOC and TCMALLOC defined.

#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#if defined JEMALLOC

__attribute__((weak, visibility("default"))) const char *malloc_conf =
    "thp:always";

#else

enum { HUGE_PAGE = 2 << 20, FIRST_HEAP = 256 << 20 };

static void advise(uintptr_t start, uintptr_t end) {
  start = (start + HUGE_PAGE - 1) & -(uintptr_t)HUGE_PAGE;
  if (start < end)
    madvise((void *)start, end - start, MADV_HUGEPAGE);
}

#if defined MIMALLOC

enum { SEGMENT = 32 << 20 };

_Bool mi_manage_os_memory(void *start, size_t size, _Bool is_committed,
                          _Bool is_large, _Bool is_zero, int numa_node);

// mimalloc takes its segments from an arena that it is given. What is never
// touched takes no memory.
__attribute__((constructor(101))) static void start(void) {
  size_t size = FIRST_HEAP + 2 * SEGMENT;
  char *mapped = mmap(NULL, size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapped == MAP_FAILED)
    return;
  char *arena = mapped + -(uintptr_t)mapped % (2 * SEGMENT);
  advise((uintptr_t)arena, (uintptr_t)arena + FIRST_HEAP);
  mi_manage_os_memory(arena, FIRST_HEAP, 1, 0, 1, -1);
  // A library's constructor may have had the first segment made already.
  void *volatile block = malloc(1);
  advise((uintptr_t)block, ((uintptr_t)block | (SEGMENT - 1)) + 1);
  free(block);
}

#else

// These allocators grow the heap with brk. The advice holds only for pages that
// are mapped when it is given, so the heap starts large. What is never touched
// takes no memory.
__attribute__((constructor(101))) static void start(void) {
  uintptr_t before = (uintptr_t)sbrk(0);
#ifdef GLIBC
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 2 * FIRST_HEAP);
  mallopt(M_TOP_PAD, FIRST_HEAP);
  void *volatile block = malloc(HUGE_PAGE);
  mallopt(M_TOP_PAD, HUGE_PAGE);
#else
  void *volatile block = malloc(FIRST_HEAP);
#endif
  advise(before, (uintptr_t)sbrk(0));
  free(block);
}

#endif
#endif
