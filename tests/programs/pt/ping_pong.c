// Two processes pass a byte to and fro on one CPU, so that each pass is a task
// switch.
//
//   ping_pong ROUNDS

#define _GNU_SOURCE
#include <sched.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv) {
  int there[2], back[2];
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  if (argc != 2 || pipe(there) || pipe(back) ||
      sched_setaffinity(0, sizeof one, &one))
    return 99;
  int is_parent = fork() != 0;
  int in = is_parent ? back[0] : there[0], out = is_parent ? there[1] : back[1];
  char byte = 0;
  for (long left = atol(argv[1]); left; left--)
    if (write(out, &byte, 1) != 1 || read(in, &byte, 1) != 1)
      return 98;
  wait(NULL);
  return 0;
}
