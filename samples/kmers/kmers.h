#pragma once

enum { K = 6, KMERS = 1 << 2 * K, READ_LENGTH = 4000 };

/* Returns 0 to 3 for A, C, T and G, in either case. */
unsigned base_code(char base);
char base_letter(unsigned code);

/* Adds each run of K bases in the read to counts. */
void count_kmers(const char *read, unsigned *counts);
