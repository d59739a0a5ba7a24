// Single-steps an x86-64 program and all of its threads.
//
//   stepper STEPS MAPS PROGRAM [ARGS...]
//
// STEPS gets a thread id and an address, 64 bits each, for every instruction.
// MAPS gets the program's /proc/PID/maps as it exits.

#include <elf.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

static void copy_maps(pid_t pid, const char *path) {
  char name[64];
  snprintf(name, sizeof name, "/proc/%d/maps", pid);
  FILE *from = fopen(name, "r"), *to = fopen(path, "w");
  for (int c; (c = getc(from)) != EOF;)
    putc(c, to);
  fclose(from);
  fclose(to);
}

// The vDSO has no file to decode, and glibc 2.41 calls it in every start-up.
static void hide_vdso(pid_t pid) {
  long *word = (long *)ptrace(PTRACE_PEEKUSER, pid,
                              __builtin_offsetof(struct user, regs.rsp), 0);
  for (int lists = 2; lists;) // the arguments, then the environment
    lists -= !ptrace(PTRACE_PEEKDATA, pid, word++, 0);
  for (long key; (key = ptrace(PTRACE_PEEKDATA, pid, word, 0)); word += 2)
    if (key == AT_SYSINFO_EHDR)
      ptrace(PTRACE_POKEDATA, pid, word, (long)AT_IGNORE);
}

int main(int argc, char **argv) {
  if (argc < 4)
    return 2;
  pid_t pid = fork(), tid;
  if (!pid) {
    if (ptrace(PTRACE_TRACEME, 0, 0, 0) == 0)
      execv(argv[3], argv + 3);
    _exit(77);
  }
  FILE *steps = fopen(argv[1], "wb");
  int status, exit_code = 1, started = 0;
  while ((tid = waitpid(-1, &status, __WALL)) > 0) {
    if (!WIFSTOPPED(status)) {
      if (tid == pid && WIFEXITED(status))
        exit_code = WEXITSTATUS(status);
      continue;
    }
    if (!started++) {
      hide_vdso(tid);
      ptrace(PTRACE_SETOPTIONS, tid, 0,
             PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXIT | PTRACE_O_EXITKILL);
    }
    int event = status >> 16;
    if (event == PTRACE_EVENT_EXIT && tid == pid)
      copy_maps(pid, argv[2]);
    if (!event) {
      uint64_t step[2] = {
          (uint64_t)tid,
          (uint64_t)ptrace(PTRACE_PEEKUSER, tid,
                           __builtin_offsetof(struct user, regs.rip), 0)};
      fwrite(step, sizeof step, 1, steps);
    }
    ptrace(PTRACE_SINGLESTEP, tid, 0, 0);
  }
  return fclose(steps) ? 1 : exit_code;
}
