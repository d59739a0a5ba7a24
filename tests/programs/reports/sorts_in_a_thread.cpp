// One function, with a loop for each of two callers, in the main thread. Then a
// library's headers in a second thread. Each has a region.
#include <algorithm>
#include <greencc.h>
#include <thread>
#include <vector>

#define KEPT extern "C" __attribute__((noinline, disable_tail_calls))
static volatile unsigned sink;

KEPT void leaf(unsigned products, unsigned quotients) {
  for (unsigned i = 0; i < products; i++)
    sink = sink * sink + 1;
  for (unsigned i = 0; i < quotients; i++)
    sink = sink / (i + 1);
}
KEPT void light() { leaf(30000000, 0); }
KEPT void heavy() { leaf(0, 12000000); }

KEPT void sorting() {
  greencc_begin("sort");
  std::vector<unsigned> values(300000);
  for (int round = 0; round < 3; round++) {
    std::generate(values.begin(), values.end(), [] { return sink; });
    std::transform(values.begin(), values.end() - 1, values.begin() + 1,
                   [](unsigned last) { return last * 69069 + 1; });
    std::sort(values.begin(), values.end());
  }
  greencc_end();
}

int main() {
  greencc_begin("count");
  light();
  heavy();
  greencc_end();
  std::thread(sorting).join();
}
