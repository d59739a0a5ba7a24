/* Confines itself as argv[1] says, then calls library_work as argv[2] says. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

void *library_repeat(void *times);

#define ALLOW(name)                                                            \
  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1),                       \
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define KILL(name)                                                             \
  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1),                       \
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)
#define NUMBER BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0)

/* What threads and children need, and no more. */
static struct sock_filter few[] = {
    NUMBER,
    ALLOW(exit),
    ALLOW(exit_group),
    ALLOW(mmap),
    ALLOW(munmap),
    ALLOW(mprotect),
    ALLOW(madvise),
    ALLOW(brk),
    ALLOW(futex),
    ALLOW(clone),
    ALLOW(clone3),
    ALLOW(rt_sigprocmask),
    ALLOW(rt_sigaction),
    ALLOW(set_robust_list),
    ALLOW(rseq),
    ALLOW(getrandom),
    ALLOW(wait4),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)};
/* A loader still works under this one. */
static struct sock_filter most[] = {
    NUMBER,          KILL(flock),
    KILL(fallocate), KILL(fchmod),
    KILL(getrlimit), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};

static pthread_barrier_t all;
static void *worker(void *times) {
  library_repeat(times);
  pthread_barrier_wait(&all);
  return 0;
}

static int confine(const char *how) {
  struct sock_fprog narrow = {sizeof few / sizeof *few, few};
  struct sock_fprog wide = {sizeof most / sizeof *most, most};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  if (!strcmp(how, "strict"))
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT);
  if (!strcmp(how, "prctl"))
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &narrow);
  if (!strcmp(how, "raw"))
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &narrow);
  if (!strcmp(how, "wide"))
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &wide);
  if (!strcmp(how, "locked"))
    return mlockall(MCL_CURRENT);
  return !strcmp(how, "nobody") ? setuid(65534) : 0;
}

int main(int argc, char **argv) {
  if (argc < 3 || confine(argv[1]))
    return 77;
  int count = !strcmp(argv[2], "threads") ? 8 : !strcmp(argv[2], "crowd") * 300;
  pthread_t threads[300];
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 1 << 18);
  pthread_barrier_init(&all, 0, count + 1);
  for (int i = 0; i < count; i++)
    if (pthread_create(&threads[i], &small, worker, (void *)1000))
      return 1;
  int status = 0;
  if (!strcmp(argv[2], "fork") && !fork())
    _exit(library_repeat((void *)1000) != 0);
  if (!strcmp(argv[2], "exec"))
    execl(argv[0], argv[0], "free", "call", NULL);
  if (!strcmp(argv[2], "load") && !dlopen(argv[3], RTLD_NOW))
    return 1;
  library_repeat((void *)1000);
  if (count)
    pthread_barrier_wait(&all);
  for (int i = 0; i < count; i++)
    pthread_join(threads[i], 0);
  if (!strcmp(argv[2], "fork"))
    wait(&status);
  syscall(SYS_exit, status != 0);
}
