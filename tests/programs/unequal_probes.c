// A region that holds one function with no probes in its loop, beside code that
// is full of them.
#include <greencc.h>
#include <stdlib.h>
#include <string.h>

static volatile unsigned sink;
static char text[1 << 16];

__attribute__((noinline)) void tiny(unsigned i) { sink = i; }

__attribute__((noinline)) void divides(void) {
  double x = 3;
  for (int i = 0; i < 20000000; i++)
    x = 7 / x + 1;
  sink = x;
}

__attribute__((noinline)) void in_a_library(void) {
  memset(text, 'a', sizeof text - 1);
  for (unsigned i = 0; i < 100000; i++)
    sink = strlen(text + (sink & 1));
}

int main(int argc, char **argv) {
  if (argc > 1) {
    in_a_library();
    return argv[1][0] == '!';
  }
  for (unsigned i = 0; i < 60000000; i++)
    tiny(i);
  greencc_begin("one");
  divides();
  greencc_end();
}
