#include <cstdio>
#include <greencc.h>

extern "C" int collatz_steps(unsigned long number);

int main() {
  greencc::region search("search");
  int most = 0;
  for (unsigned long number = 1; number < 1000000; number++)
    if (int steps = collatz_steps(number); steps > most)
      most = steps;
  std::printf("at most %d steps\n", most);
}
