/* From 27 it takes 111 steps to reach 1: 70 halve, and 41 triple. */
#define KEPT __attribute__((noinline))

KEPT unsigned halve(unsigned n) { return n / 2; }
KEPT unsigned triple(unsigned n) { return 3 * n + 1; }

unsigned count_steps(unsigned n) {
  unsigned steps = 0;
  for (; n != 1; steps++)
    n = n % 2 ? triple(n) : halve(n);
  return steps;
}
