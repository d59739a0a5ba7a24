/* Prints whether the kernel was asked for huge pages under a block of the heap.
 */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(void) {
  unsigned long block = 0, start, end;
  for (int count = 0; count < 20000; count++)
    block = (unsigned long)memset(malloc(500), 1, 500);
  FILE *maps = fopen("/proc/self/smaps", "r");
  char line[999];
  for (int inside = 0; fgets(line, sizeof line, maps);)
    if (sscanf(line, "%lx-%lx ", &start, &end) == 2)
      inside = start <= block && block < end;
    else if (inside && !strncmp(line, "VmFlags:", 8))
      fputs(strstr(line, " hg") ? "huge" : "small", stderr);
}
