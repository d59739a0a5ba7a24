#include "kmers.h"

#include <string.h>

void count_kmers(const char *read, unsigned *counts) {
  unsigned kmer = 0;
  for (size_t i = 0; i < strlen(read); i++) {
    kmer = (kmer << 2 | base_code(read[i])) % KMERS;
    if (i + 1 >= K)
      counts[kmer]++;
  }
}
