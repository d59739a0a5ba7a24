/* stopwatch FILE COMMAND...: runs the command, and writes its wall seconds, CPU
 * seconds, peak KiB and time of starting to FILE. Python cannot do this itself,
 * because a child's peak starts at its parent's. */
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec / 1e9;
}

static double seconds(struct timeval time) {
  return time.tv_sec + time.tv_usec / 1e6;
}

int main(int argc, char **argv) {
  if (argc < 3)
    return 2;
  double start = now();
  pid_t child = fork();
  if (!child) {
    execvp(argv[2], argv + 2);
    perror(argv[2]);
    _exit(127);
  }
  int status;
  struct rusage usage;
  if (child < 0 || wait4(child, &status, 0, &usage) < 0)
    return 2;
  double wall = now() - start;
  FILE *file = fopen(argv[1], "w");
  if (!file)
    return 2;
  fprintf(file, "%f %f %ld %f\n", wall,
          seconds(usage.ru_utime) + seconds(usage.ru_stime), usage.ru_maxrss,
          start);
  return fclose(file) || status;
}
