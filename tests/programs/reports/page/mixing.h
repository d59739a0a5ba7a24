#define KEPT __attribute__((noinline))

unsigned shared(unsigned seed);

// Its costliest line is inlined into functions of both files.
template <unsigned Factor>
static inline unsigned mixed(unsigned seed, int rounds) {
#pragma clang loop unroll(disable)
  for (int round = 0; round < rounds; round++)
    seed = (seed * Factor + 1) % 1000003;
  return seed;
}
// clang-format off
// This line runs far past the right edge of the page's pane, so that the source can be scrolled sideways.
// clang-format on
