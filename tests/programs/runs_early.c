/* Code that runs before libc is ready, and code with no prologue. */
static volatile int sink;

__attribute__((noinline)) void work(void) { sink++; }
__attribute__((noinline)) static int chosen(void) { return 7; }
__attribute__((noinline)) static int prefers_chosen(void) { return sink >= 0; }
void *resolve(void) { return prefers_chosen() ? chosen : 0; }
int indirect(void) __attribute__((ifunc("resolve")));

__attribute__((naked)) void bare(void) { __asm__("ret"); }
__attribute__((constructor(101))) static void before(void) { work(); }
__attribute__((destructor)) static void after(void) { work(); }
static void earliest(void) { work(); }
__attribute__((section(".preinit_array"),
               used)) static void (*preinit)(void) = earliest;

/* Would overflow the stack if a probe kept these calls from being jumps. */
int odd(long n);
__attribute__((noinline)) int even(long n) { return n ? odd(n - 1) : 1; }
__attribute__((noinline)) int odd(long n) { return n ? even(n - 1) : 0; }

int main(void) {
  bare();
  return indirect() + even(10000000 + sink - 2) - 8;
}
