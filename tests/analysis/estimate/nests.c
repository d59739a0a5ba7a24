// Loops whose shape is known. Tests find each by the comment on its line.

volatile int sink;

__attribute__((noinline)) void straight(void) { sink = 1; }

__attribute__((noinline)) void single(int n) {
#pragma nounroll
  for (int i = 0; i < n; i++) // single
    sink = i;
}

__attribute__((noinline)) void nested(int n, int m) {
#pragma nounroll
  for (int i = 0; i < n; i++) { // outer
    sink = i;
#pragma nounroll
    for (int j = sink; j < m; j++) // inner
      sink = j;
  }
}

#ifdef DEEP
#define TWO                                                                    \
  while (sink)                                                                 \
    while (sink)
#define TEN TWO TWO TWO TWO TWO
void deep(void) { TEN TEN TEN sink--; }
#endif

#ifdef MISLEADING
#include <stdlib.h>
#define WORK sink = sink * 37u + 1, sink = sink * 41u + 1

void forever(void) {
  for (;;)
    WORK, WORK;
}

void unlikely(int n) {
  if (__builtin_expect(sink, 0))
    while (n--)
      WORK, WORK;
}

void fatal(int n) {
  while (n--)
    WORK, WORK;
  abort();
}

__attribute__((noinline)) void long_body(int n) {
#pragma nounroll
  while (n--)
    WORK, WORK, WORK, WORK, WORK, WORK;
}
#endif

int main(int argc, char **argv) {
  (void)argv;
  straight();
#ifdef MISLEADING
  long_body(100000 * argc);
#endif
  single(argc);
  nested(2000 * argc, 4000 * argc);
}
