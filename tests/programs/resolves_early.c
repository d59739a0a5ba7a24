/* A library whose ifunc resolver calls libc, before a preloaded library that
 * stands in for libc has been relocated. */
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int works(void) { return 0; }
static int fails(void) { return 1; }
static void on_signal(int number) { (void)number; }

static __typeof__(&works) resolve(void) {
  struct sigaction action = {.sa_handler = on_signal}, before;
  sigset_t mask;
  int well = syscall(SYS_getpid) > 0 && prctl(-1) == -1 &&
             !sigprocmask(SIG_BLOCK, NULL, &mask) &&
             !sigaction(SIGUSR2, &action, &before) &&
             !kill(getpid(), SIGUSR2) &&
             signal(SIGUSR2, before.sa_handler) == on_signal;
  return well ? works : fails;
}
static int chosen(void) __attribute__((ifunc("resolve")));

__attribute__((constructor)) static void check(void) {
  if (chosen())
    _exit(1);
}
