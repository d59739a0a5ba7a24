/* LLVM does not inline scramble by itself. Nothing here needs a header, so it
 * compiles for any target. */
#define STEP(x) (x = (x ^ x >> 7) * 2654435761u + 1)
#define FOUR(x) (STEP(x), STEP(x), STEP(x), STEP(x))

unsigned scramble(unsigned x) {
  return FOUR(x), FOUR(x), FOUR(x), FOUR(x), FOUR(x);
}

int main(int count, char **arguments) {
  (void)arguments;
  volatile unsigned x = count;
  for (int i = 0; i < 1000; i++)
    x = scramble(x);
  return 0;
}
