// Loops that are counted at their exits, and every way to go on from one.
// Usage: walks_memory [crash|handle]

#include <csetjmp>
#include <csignal>
#include <cstdlib>
#include <pthread.h>
#include <sys/mman.h>

#define WALK extern "C" __attribute__((noinline))
#define SCALAR _Pragma("clang loop unroll(disable) vectorize(disable)")

enum { Length = 1000 };
static int Numbers[Length];
static char Text[Length];
static volatile long Sink;
static volatile int Three = 3;
static std::jmp_buf Back;

WALK long upwards(const int *Values, long From, long To) {
  long Sum = 0;
  SCALAR for (long At = From; At < To; ++At) Sum = Sum * 3 ^ Values[At];
  return Sum;
}

WALK void downwards(int *Values, long Count) {
  SCALAR while (Count-- > 0) Values[Count] ^= 1;
}

WALK const int *by_pointer(const int *At, const int *End, int Wanted) {
  SCALAR while (At != End && *At != Wanted) At += 2;
  return At;
}

WALK int narrow(const char *At, int Start) {
  SCALAR while (*At++) Start += 4;
  return Start;
}

WALK void vectors(int *__restrict To, const int *From, int Count) {
  for (int At = 0; At < Count; ++At)
    To[At] = From[At] * 5;
}

WALK void with_a_branch(const char *From, int *To, long Count) {
  SCALAR for (long At = 0; At < Count; ++At) if (From[At] % 3 == 0) To[At] = 1;
}

WALK void leave(int How) {
  if (How == 1)
    std::longjmp(Back, 1);
  if (How == 2)
    throw How;
  if (How == 3)
    std::exit(0);
}

// A callee may leave the outer loop, so only the inner one is counted late.
WALK void left_early(const int *Values, int How) {
  for (long Round = 1; Round < Length; ++Round) {
    long Sum = 0;
    SCALAR for (long At = 0; At < Round; ++At) Sum = Sum * 3 ^ Values[At];
    Sink = Sum;
    leave(Round == 9 * Three ? How : 0);
  }
}

WALK void *in_thread(void *) {
  for (int Round = 0; Round < 10 * Three; ++Round)
    Sink = upwards(Numbers, Round, 100);
  return nullptr;
}

// Lets the loop that faulted go on, after running that same loop itself.
static int *Page;
static void on_fault(int) {
  Sink = upwards(Numbers, 0, 7 * Three);
  mprotect(Page + 1024 * 16, 65536, PROT_READ);
}

int main(int Count, char **Arguments) {
  for (int At = 0; At < Length - 1; ++At)
    Text[At] = 1 + (Numbers[At] = At * Three) % 100;
  if (Count > 1) {
    Page = static_cast<int *>(
        mmap(nullptr, 2 << 16, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(Page + 1024 * 16, 65536, PROT_NONE);
    if (Arguments[1][0] == 'h')
      std::signal(SIGSEGV, on_fault);
    Sink = upwards(Numbers, 0, Length);
    return upwards(Page, 0, 20000) != 0;
  }
  pthread_t Threads[2];
  for (pthread_t &Thread : Threads)
    pthread_create(&Thread, nullptr, in_thread, nullptr);
  for (pthread_t Thread : Threads)
    pthread_join(Thread, nullptr);
  static int Results[Length];
  for (int Size = 0; Size < 20 * Three; ++Size) {
    downwards(Results, Size);
    Sink = *by_pointer(Numbers, Numbers + 2 * Size, 60);
    Sink = narrow(Text + Length - 1 - Size, -Size);
    vectors(Results, Numbers, Size);
    with_a_branch(Text, Results, Size);
  }
  if (!setjmp(Back))
    left_early(Numbers, 1);
  try {
    left_early(Numbers, 2);
  } catch (int) {
  }
  left_early(Numbers, Three);
}
