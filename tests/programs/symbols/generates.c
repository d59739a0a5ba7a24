/* Runs two pieces of generated code, and names the first in perf's map.
 * argv[1] is that name. With "reuse" as argv[2] the map names it twice, and
 * with "delete" the map is gone before the program is. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../spin.h"

#if defined(__x86_64__)
static const unsigned char countdown[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
#else
static const unsigned countdown[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0};
#endif

static void run(char *code, double seconds) {
  double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + seconds;
  while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < end)
    ((void (*)(long))code)(1000000);
}

int main(int argc, char **argv) {
  const char *mode = argc > 2 ? argv[2] : "";
  char path[64];
  snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
  FILE *map = fopen(path, "w");
  /* Every process has its code at the same address. */
  char *code =
      mmap((void *)0x20000000, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(code, countdown, sizeof countdown);
  memcpy(code + sizeof countdown, countdown, sizeof countdown);
  __builtin___clear_cache(code, code + 2 * sizeof countdown);
  if (!strcmp(mode, "reuse"))
    fprintf(map, "%p %zx earlier\n", (void *)code, sizeof countdown);
  fprintf(map, "%lx %zx %s\n", (long)code, sizeof countdown, argv[1]);
  fclose(map);
  puts(path);
  run(code, 0.2);
  run(code + sizeof countdown, 0.1);
  return strcmp(mode, "delete") ? 0 : unlink(path);
}
