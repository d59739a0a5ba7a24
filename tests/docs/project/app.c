// The program that the docs call ./app. Given SECONDS, it serves for so long.

#include <stdio.h>
#include <time.h>

static unsigned step(unsigned sum, unsigned byte) { return sum * 31 + byte; }

__attribute__((noinline)) unsigned parse(const char *text) {
  unsigned sum = 0;
  for (; *text; text++)
    sum = step(sum, *text) ^ sum >> 7;
  return sum;
}

__attribute__((noinline)) unsigned handle_request(char *text, unsigned seed) {
  text[0] = 'a' + seed % 26;
  return parse(text);
}

int main(int argc, char **argv) {
  char text[200] = "no input was named";
  FILE *input = argc > 1 ? fopen(argv[1], "r") : NULL;
  if (argc > 1 && !(input && fgets(text, sizeof text, input)))
    return 1;
  unsigned sum = 0;
#ifdef SECONDS
  for (time_t start = time(NULL); time(NULL) <= start + SECONDS;)
#endif
    for (unsigned request = 0; request < 200000; request++)
      sum += handle_request(text, request);
  printf("%u\n", sum);
}
