// Two threads and a child reach the same work through different callers.
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

#include "../spin.h"

#define KEPT __attribute__((noinline))

static volatile int depth;

template <int N> KEPT void work(double seconds) { spin(seconds); }

KEPT void often() {
  work<1>(0.12);
  work<2>(0.04);
  depth = 0;
}

KEPT void seldom() {
  work<1>(0.04);
  depth = 0;
}

int main() {
  if (!fork())
    seldom(), _exit(0);
  std::thread thread(often);
  seldom();
  thread.join();
  wait(nullptr);
}
