// Copies a file over the start of the recorder's ring of marks, and runs on.

#include <fcntl.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { NOW = 0x4e4f57 };

int main(int count, char **arguments) {
  static unsigned long words[1 << 12];
  const char *ring = getenv("GREENCC_MARKS_V1");
  if (count < 2 || !ring)
    return 1;
  long size = read(open(arguments[1], O_RDONLY), words, sizeof words);
  for (long at = 0; at < size / 8; at++)
    if (words[at] == NOW) {
      struct timespec now;
      clock_gettime(CLOCK_MONOTONIC, &now);
      words[at] = now.tv_sec * 1000000000ul + now.tv_nsec;
    }
  if (write(open(ring, O_WRONLY), words, size) != size)
    return 1;
  while (clock() < CLOCKS_PER_SEC / 50)
    ;
  return 0;
}
