/* With no C library, a trace of all of it is short. */
unsigned count_steps(unsigned n);

void _start(void) {
  count_steps(27);
  __asm__ volatile("syscall" : : "a"(60), "D"(0));
}
