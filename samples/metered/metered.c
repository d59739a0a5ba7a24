// Reads the machine's energy through greencc.h while another program runs.
//
//   metered OUTPUT PROGRAM [ARGS...]    writes "JOULES SECONDS" to OUTPUT

#include <errno.h>
#include <greencc.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec + now.tv_nsec / 1e9;
}

int main(int argc, char **argv) {
  if (argc < 3) {
    fputs("usage: metered OUTPUT PROGRAM [ARGS...]\n", stderr);
    return 2;
  }
  double before = greencc_energy(-1), start = seconds();
  if (isnan(before)) {
    fputs("greencc.h can read no meter\n", stderr);
    return 1;
  }

  sigset_t ended;
  sigemptyset(&ended);
  sigaddset(&ended, SIGCHLD);
  sigprocmask(SIG_BLOCK, &ended, NULL);
  pid_t child = fork();
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigprocmask(SIG_UNBLOCK, &ended, NULL);
    execvp(argv[2], argv + 2);
  }
  if (child <= 0) {
    perror(argv[2]);
    return errno == ENOENT ? 127 : 126;
  }

  // Only a query notices that a counter has wrapped.
  const struct timespec between_queries = {0, 100000000};
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    sigtimedwait(&ended, NULL, &between_queries);
    greencc_energy(-1);
  }
  double joules = greencc_energy(-1) - before, elapsed = seconds() - start;

  FILE *output = fopen(argv[1], "w");
  if (!output || fprintf(output, "%f %f\n", joules, elapsed) < 0 ||
      fclose(output)) {
    perror(argv[1]);
    return 1;
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
