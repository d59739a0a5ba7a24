#include "mixing.h"
#include <map>
#include <numeric>
#include <vector>

namespace an_organisation::a_library_abi_v3_11_2::detail {
template <class Table> struct a_reader_with_a_long_name {
  KEPT static unsigned scan(unsigned seed) {
    static std::vector<unsigned> numbers(100000, seed);
    return std::inner_product(numbers.begin(), numbers.end(), numbers.begin(),
                              seed) +
           mixed<7>(seed, 100); // inlined
  }
};
} // namespace an_organisation::a_library_abi_v3_11_2::detail

using an_organisation::a_library_abi_v3_11_2::detail::a_reader_with_a_long_name;

KEPT static unsigned work(unsigned seed) {
  return mixed<5>(seed, 60000); // hungry work
}

KEPT unsigned shared(unsigned seed) { return mixed<9>(seed, 1000); }

KEPT unsigned hungry_phase(unsigned seed) {
  std::map<unsigned, unsigned> seen;
  for (unsigned key = 0; key < 300; key++)
    seen[key * seed] = key;
  seed += a_reader_with_a_long_name<std::map<int, int>>::scan(seed);
  seed += a_reader_with_a_long_name<std::map<int, float>>::scan(seed);
  return work(seed) + seen.size();
}
