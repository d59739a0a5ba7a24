/* Works far from main, in the way that argv[1] names. Each caller has a leaf of
 * its own, so a caller that was made up shows. */
#define SPIN_STEPS 3000
#include "spin.h"
#include <signal.h>
#include <string.h>

#define KEPT __attribute__((noinline))
static volatile int sink;
typedef void leaf(double);

#define LEAF(name)                                                             \
  KEPT void name(double seconds) {                                             \
    spin(seconds);                                                             \
    sink = __COUNTER__;                                                        \
  }
LEAF(left_leaf)
LEAF(right_leaf)
LEAF(buffered_leaf)
LEAF(recursive_leaf)
LEAF(handler_leaf)

/* Nothing touches most of the buffer's pages. */
#define WITH_BUFFER(name, bytes)                                               \
  KEPT void name(leaf *work, double seconds) {                                 \
    volatile char buffer[bytes];                                               \
    buffer[0] = 1;                                                             \
    work(seconds);                                                             \
    sink = buffer[0];                                                          \
  }
WITH_BUFFER(small_frame, 40 << 10)
WITH_BUFFER(large_frame, 100 << 10)
WITH_BUFFER(huge_frame, 3 << 20)

/* Their frames are alike, so what they call lies at the same addresses. */
typedef void framed(leaf *, double);
KEPT void left(framed *through, double seconds) {
  through(left_leaf, seconds);
  sink = 1;
}
KEPT void right(framed *through, double seconds) {
  through(right_leaf, seconds);
  sink = 2;
}

KEPT void pong(int depth);
KEPT void ping(int depth) {
  depth ? pong(depth - 1) : recursive_leaf(0.2);
  sink = 3;
}
KEPT void pong(int depth) {
  ping(depth - 1);
  sink = 4;
}

KEPT void on_signal(int number) {
  handler_leaf(0.05);
  sink = number;
}

int main(int argc, char **argv) {
  if (argc > 1 && !strcmp(argv[1], "flickering")) {
    for (int i = 0; i < 2000; i++) {
      left(i % 2 ? large_frame : huge_frame, 0.00007);
      right(i % 2 ? large_frame : huge_frame, 0.00007);
    }
    return 0;
  }
  small_frame(buffered_leaf, 0.2);
  left(huge_frame, 0.2);
  right(huge_frame, 0.2);
  ping(20000);
  signal(SIGUSR1, on_signal);
  raise(SIGUSR1);
  return sink != SIGUSR1;
}
