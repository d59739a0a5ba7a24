/* Work that no counter sees, chosen by argv[1]. */
#include <pthread.h>
#include <stdlib.h>
#include <ucontext.h>

#define KEPT __attribute__((noinline))

KEPT long in_assembly(long rounds) {
#if defined(__x86_64__)
  __asm__ volatile("1: dec %0; jnz 1b" : "+r"(rounds)::"cc");
#else
  __asm__ volatile("1: subs %0, %0, 1; b.ne 1b" : "+r"(rounds)::"cc");
#endif
  return rounds;
}

KEPT void big_frame(void) {
  char bytes[1 << 20];
  __asm__ volatile("" ::"r"(bytes) : "memory");
}

#ifdef FIBERS
static ucontext_t fiber, host;
KEPT void in_fiber(void) {
  for (;;)
    swapcontext(&fiber, &host);
}
KEPT void *resume(void *unused) {
  swapcontext(&host, &fiber);
  return unused;
}
#endif

int main(int argc, char **argv) {
  for (int i = 0; i < 10; i++)
    big_frame();
#ifdef FIBERS
  getcontext(&fiber);
  fiber.uc_stack = (stack_t){.ss_sp = malloc(1 << 17), .ss_size = 1 << 17};
  makecontext(&fiber, in_fiber, 0);
  resume(argv);
  pthread_t thread;
  if (argc > 1 && !pthread_create(&thread, 0, resume, 0))
    pthread_join(thread, 0);
  return 0;
#else
  return argc > 1 ? in_assembly(atol(argv[1])) : 0;
#endif
}
