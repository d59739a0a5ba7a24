// Small deterministic kernels that stress different parts of a core.
//
//   kernels --list
//   kernels NAME [SCALE]     prints a checksum; work is proportional to SCALE
//   kernels NAME SCALE ...   runs several in turn
//
// No kernel calls libc, so all of its time is in code that greencc counts.

#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NOINLINE __attribute__((noinline))
#define LENGTH(array) (sizeof(array) / sizeof *(array))

static uint32_t next_random(uint32_t *state) {
  *state = *state * 1664525u + 1013904223u;
  return *state >> 8;
}

// A serial chain of shifts and exclusive ors.
static uint64_t xorshift(uint32_t round) {
  uint64_t x = round + 88172645463325252u;
  for (int i = 0; i < 500000; i++) {
    x ^= x << 13;
    x ^= x >> 7;
    x ^= x << 17;
  }
  return x;
}

// Independent additions and rotations, as in a stream cipher.
static uint64_t mix(uint32_t round) {
  uint32_t a = round, b = 1, c = 2, d = 3, e = 4, f = 5;
  for (uint32_t i = 0; i < 500000; i++) {
    a += b, c += d, e += f;
    b = (b << 7 | b >> 25) ^ c;
    d = (d << 9 | d >> 23) ^ e;
    f = (f << 13 | f >> 19) ^ i;
  }
  return a ^ c ^ e;
}

// Integer division.
static uint64_t gcd(uint32_t round) {
  uint64_t sum = 0;
  for (int i = 0; i < 20000; i++) {
    uint32_t a = next_random(&round), b = next_random(&round);
    while (b) {
      uint32_t rest = a % b;
      a = b;
      b = rest;
    }
    sum += a;
  }
  return sum;
}

// Wide multiplication and remainders.
static uint64_t modpow(uint32_t round) {
  uint64_t sum = 0;
  for (uint64_t base = 2; base < 5000; base++) {
    uint64_t modulus = 4000000007u + 2 * round, power = 1, square = base;
    for (uint64_t exponent = modulus - 1; exponent; exponent >>= 1) {
      if (exponent & 1)
        power = power * square % modulus;
      square = square * square % modulus;
    }
    sum += power;
  }
  return sum;
}

// Floating-point division.
static uint64_t newton(uint32_t round) {
  double sum = 0;
  for (uint32_t i = 1; i <= 20000; i++) {
    double value = i + round, root = value;
    while (root * root - value > 1e-6)
      root = (root + value / root) / 2;
    sum += root;
  }
  return (uint64_t)sum;
}

// Floating-point multiplication, with a loop of varying length.
static uint64_t mandelbrot(uint32_t round) {
  uint64_t steps = 0;
  for (int row = 0; row < 100; row++)
    for (int column = 0; column < 100; column++) {
      double cx = column / 40.0 - 2, cy = row / 50.0 - 1 + round % 8 * 1e-3;
      double x = 0, y = 0;
      for (int i = 0; i < 100 && x * x + y * y < 4; i++, steps++) {
        double next_x = x * x - y * y + cx;
        y = 2 * x * y + cy;
        x = next_x;
      }
    }
  return steps;
}

// Vector arithmetic on data that stays in the cache.
static uint64_t matmul(uint32_t round) {
  enum { N = 128 };
  static float a[N][N], b[N][N], c[N][N];
  for (int i = 0; i < N; i++)
    for (int j = 0; j < N; j++) {
      a[i][j] = (float)((i + j + round) % 7);
      b[i][j] = (float)((i * j) % 5);
      c[i][j] = (float)i;
    }
  for (int i = 0; i < N; i++)
    for (int k = 0; k < N; k++)
      for (int j = 0; j < N; j++)
        c[i][j] += a[i][k] * b[k][j];
  return (uint64_t)c[round % N][N / 2];
}

// Vector loads and stores.
static uint64_t stencil(uint32_t round) {
  enum { N = 2048 };
  static double heat[2][N];
  heat[0][1 + round % (N - 2)] += 1000;
  for (int step = 0; step < 500; step++) {
    const double *from = heat[step % 2];
    double *to = heat[1 - step % 2];
    for (int i = 1; i < N - 1; i++)
      to[i] = (from[i - 1] + from[i] + from[i + 1] + 1) * 0.33;
  }
  return (uint64_t)(heat[0][1 + round % (N - 2)] * 1000);
}

// Strided stores.
static uint64_t sieve(uint32_t round) {
  enum { N = 200000 };
  static uint32_t crossed_in[N];
  uint64_t primes = 0;
  for (uint32_t i = 2; i < N; i++)
    if (crossed_in[i] != round + 1) {
      primes++;
      for (uint32_t multiple = 2 * i; multiple < N; multiple += i)
        crossed_in[multiple] = round + 1;
    }
  return primes;
}

// A serial chain of table look-ups.
static uint64_t crc(uint32_t round) {
  static uint32_t table[256];
  for (uint32_t byte = 0; byte < 256; byte++) {
    table[byte] = byte;
    for (int bit = 0; bit < 8; bit++)
      table[byte] = table[byte] >> 1 ^ (table[byte] & 1 ? 0xEDB88320u : 0);
  }
  uint32_t sum = ~round;
  for (uint32_t i = 0; i < 500000; i++)
    sum = sum >> 8 ^ table[(sum ^ i) & 0xFF];
  return sum;
}

// Increments in memory.
static uint64_t histogram(uint32_t round) {
  static uint32_t bins[1024];
  for (int i = 0; i < 500000; i++)
    bins[next_random(&round) % LENGTH(bins)]++;
  return bins[round % LENGTH(bins)];
}

// Dependent loads that miss the inner caches.
static uint64_t chase(uint32_t round) {
  enum { N = 1 << 19 };
  static uint32_t next[N];
  if (round == 0)
    for (uint32_t i = 0; i < N; i++)
      next[i] = (i * 1664525u + 1013904223u) % N; // One cycle through them all.
  uint32_t at = round % N;
  for (int i = 0; i < 100000; i++)
    at = next[at];
  return at;
}

// Branches that cannot be predicted.
static uint64_t shellsort(uint32_t round) {
  enum { N = 10000 };
  static uint32_t keys[N];
  for (int i = 0; i < N; i++)
    keys[i] = next_random(&round);
  for (int gap = 3280; gap; gap /= 3)
    for (int i = gap; i < N; i++) {
      uint32_t key = keys[i];
      int at = i;
      for (; at >= gap && keys[at - gap] > key; at -= gap)
        keys[at] = keys[at - gap];
      keys[at] = key;
    }
  return keys[N / 2];
}

// Dynamic programming: loads, comparisons and conditional moves.
static uint64_t levenshtein(uint32_t round) {
  enum { N = 600 };
  static uint32_t a[N], b[N], row[N + 1];
  for (uint32_t i = 0; i < N; i++) {
    a[i] = next_random(&round) % 4;
    b[i] = next_random(&round) % 4;
    row[i + 1] = i + 1;
  }
  for (uint32_t i = 0; i < N; i++) {
    uint32_t diagonal = i;
    row[0] = i + 1;
    for (int j = 0; j < N; j++) {
      uint32_t replace = diagonal + (a[i] != b[j]);
      uint32_t skip = 1 + (row[j] < row[j + 1] ? row[j] : row[j + 1]);
      diagonal = row[j + 1];
      row[j + 1] = replace < skip ? replace : skip;
    }
  }
  return row[N];
}

NOINLINE static uint64_t fibonacci(uint32_t n, uint64_t first) {
  return n < 2 ? first + n : fibonacci(n - 1, first) + fibonacci(n - 2, first);
}

// Calls and returns.
static uint64_t recursion(uint32_t round) { return fibonacci(26, round); }

// Indirect jumps.
static uint64_t interpreter(uint32_t round) {
  static uint8_t code[200];
  uint64_t a = round, b = 1;
  for (size_t i = 0; i < LENGTH(code); i++)
    code[i] = next_random(&round) % 6;
  for (int pass = 0; pass < 1500; pass++)
    for (size_t i = 0; i < LENGTH(code); i++)
      switch (code[i]) {
      case 0:
        a += b;
        break;
      case 1:
        b ^= a >> 3;
        break;
      case 2:
        a *= 5;
        break;
      case 3:
        b -= i;
        break;
      case 4:
        a = ~a;
        break;
      case 5:
        b += a << 1;
        break;
      }
  return a ^ b;
}

// Locked read-modify-write instructions, without contention.
static uint64_t atomics(uint32_t round) {
  static atomic_uint counter;
  uint64_t sum = 0;
  for (int i = 0; i < 200000; i++)
    sum += atomic_fetch_add(&counter, round);
  return sum;
}

static const struct {
  const char *name;
  uint64_t (*run)(uint32_t round);
} kernels[] = {
#define KERNEL(name) {#name, name}
    KERNEL(xorshift),    KERNEL(mix),         KERNEL(gcd),
    KERNEL(modpow),      KERNEL(newton),      KERNEL(mandelbrot),
    KERNEL(matmul),      KERNEL(stencil),     KERNEL(sieve),
    KERNEL(crc),         KERNEL(histogram),   KERNEL(chase),
    KERNEL(shellsort),   KERNEL(levenshtein), KERNEL(recursion),
    KERNEL(interpreter), KERNEL(atomics),
};

static int run(const char *name, double scale) {
  double rounds = 100 * scale;
  if (rounds >= 1 && rounds <= 1e9)
    for (size_t i = 0; i < LENGTH(kernels); i++)
      if (strcmp(name, kernels[i].name) == 0) {
        uint64_t checksum = 0;
        for (uint32_t round = 0; round < (uint32_t)(rounds + 0.5); round++)
          checksum = checksum * 31 + kernels[i].run(round);
        printf("%s %016llx\n", name, (unsigned long long)checksum);
        return 1;
      }
  return 0;
}

int main(int argc, char **argv) {
  if (argc == 2 && strcmp(argv[1], "--list") == 0) {
    for (size_t i = 0; i < LENGTH(kernels); i++)
      puts(kernels[i].name);
    return 0;
  }
  int understood = argc > 1;
  for (int i = 1; understood && i < argc; i += 2)
    understood = run(argv[i], i + 1 < argc ? atof(argv[i + 1]) : 1);
  if (understood)
    return 0;
  fputs("usage: kernels --list | kernels [NAME SCALE]... NAME [SCALE]\n"
        "SCALE is 0.01 or more.\n",
        stderr);
  return 2;
}
