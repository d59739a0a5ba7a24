// LLVM inlines `odd` into `even`, and deletes it before its turn to be
// simplified.

#define FOUR(x) x x x x

volatile int Sink;
inline int even(int Depth);

inline int odd(int Depth) {
  FOUR(if (Sink == Depth) Sink = 1;)
  return Depth ? even(Depth - 1) * 3 + even(Depth / 2) : 0;
}

inline int even(int Depth) { return Depth ? odd(Depth - 1) * 5 + Sink : 1; }

int main(int Count, char **) { return even(20 + Count) == even(9 + Count); }
