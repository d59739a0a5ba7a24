#include <stdio.h>
#include <stdlib.h>

unsigned score(unsigned seed);

int main(int count, char **arguments) {
  unsigned sum = 0;
  for (int left = count > 1 ? atoi(arguments[1]) : 1000; left > 0; left--)
    sum += score(left);
  printf("%u\n", sum);
}
