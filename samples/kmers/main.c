/* kmers [READS]: prints the commonest run of six bases in made-up DNA reads.
 * It wastes energy on purpose, for the tutorial to find. */
#include "kmers.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

static void make_read(char *read, uint64_t *seed) {
  for (int i = 0; i < READ_LENGTH; i++) {
    *seed = *seed * 6364136223846793005u + 1442695040888963407u;
    read[i] = base_letter(*seed >> 62);
  }
  read[READ_LENGTH] = '\0';
}

int main(int argc, char **argv) {
  static unsigned counts[KMERS];
  char read[READ_LENGTH + 1];
  uint64_t seed = 1;
  for (int reads = argc > 1 ? atoi(argv[1]) : 5000; reads > 0; reads--) {
    make_read(read, &seed);
    count_kmers(read, counts);
  }
  unsigned best = 0;
  for (unsigned kmer = 1; kmer < KMERS; kmer++)
    if (counts[kmer] > counts[best])
      best = kmer;
  for (int shift = 2 * (K - 1); shift >= 0; shift -= 2)
    putchar(base_letter(best >> shift));
  printf(" occurs %u times\n", counts[best]);
}
