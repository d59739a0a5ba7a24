// Built with -O0, into a program whose other files have -O2.

void found_unoptimised(void) { // found: unoptimised
  unsigned hash = 0;
  for (unsigned i = 0; i < 1000000; i++)
    hash = hash * 31 + i;
  __asm__ volatile("" : : "r"(hash));
}
