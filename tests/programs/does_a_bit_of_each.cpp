// Threads, a child, exceptions and a library, in few enough instructions to log
// each. The library is branchy.c, with its main renamed.
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

extern "C" int branchy(int argc, char **argv);

static thread_local volatile double sink;

struct Guard {
  [[gnu::noinline]] ~Guard() { sink = sink / 3 + 1; }
};

[[gnu::noinline]] void thrower(int i) {
  if (i % 400 == 0)
    throw i;
}

[[gnu::noinline]] void cleans_up(int i) {
  Guard guard;
  thrower(i);
}

[[gnu::noinline]] void *catches(void *unused) {
  for (int i = 0; i < 800; i++)
    try {
      cleans_up(i);
    } catch (int) {
      sink = 0;
    }
  return unused;
}

int main(int argc, char **argv) {
  pthread_t threads[2];
  for (pthread_t &thread : threads)
    pthread_create(&thread, nullptr, catches, nullptr);
  branchy(argc, argv);
  for (pthread_t thread : threads)
    pthread_join(thread, nullptr);
  if (fork())
    return wait(nullptr) < 0;
  catches(nullptr);
  branchy(argc, argv);
  _exit(0);
}
