/* Without LTO, LLVM makes a copy of `fold` for each of its two callbacks. */

#define FOUR(x) x x x x

static unsigned add(unsigned a, unsigned b) { return a + b; }
static unsigned mix(unsigned a, unsigned b) { return a * 31 ^ b; }

__attribute__((noinline)) static unsigned
fold(unsigned (*step)(unsigned, unsigned), unsigned n) {
  unsigned sum = 0;
  for (; n; n--) {
    FOUR(FOUR(sum = step(sum, n) + sum / 3;))
  }
  return sum;
}

int main(int count, char **arguments) {
  (void)arguments;
  return fold(add, 999 * count) == fold(mix, 998 * count);
}
