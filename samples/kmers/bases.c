#include "kmers.h"

unsigned base_code(char base) { return (unsigned)base >> 1 & 3; }

char base_letter(unsigned code) { return "ACTG"[code & 3]; }
