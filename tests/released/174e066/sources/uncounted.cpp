// C++ from another compiler, which gives a profile a warning.
__attribute__((noinline)) void delay() {
  for (volatile int i = 0; i < 10000000; i = i + 1) {
  }
}

extern "C" void uncounted() { delay(); }
