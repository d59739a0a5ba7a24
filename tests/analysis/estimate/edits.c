// Two builds of one program. A line that ends in "old" is only in the first,
// and one that ends in "new" only in the second. Each function has one edit.

#include <string.h>

#define HOT __attribute__((noinline)) void
#define N 4000

volatile unsigned sink;
unsigned data[N], other[N];
char text[] = "a short text";
// These lines move all that follow. // new
// Nothing but the edits may be reported. // new

__attribute__((noinline)) unsigned mix(unsigned x) { return x * x ^ x >> 7; }

HOT untouched(int n) {
  for (int i = 0; i < n; i++)
    sink = data[i] * sink + mix(i);
}

HOT more_work(int n) {
  for (int i = 0; i < n; i++) {
    if (data[i] & 4)
      sink = mix(i);
    sink = sink * 37 + data[i]; // new
  }
}

HOT less_work(int n) {
  for (int i = 0; i < n; i++) {
    if (data[i] & 4)
      sink = mix(i);
    sink = sink * 37 + data[i]; // old
  }
}

HOT rare_path(int n) {
  for (int i = 0; i < n; i++) {
    sink = mix(i);
    if (data[i] % 16 == 0) {
      sink = mix(sink);
      sink = sink * 37 / (data[i] | 1); // new
    }
  }
}

HOT unused_path(int n) {
  for (int i = 0; i < n; i++) {
    sink = mix(i);
    if (data[i] == ~0u) {
      sink = mix(sink);
      sink = sink * 37 + i; // new
    }
  }
}

HOT new_branch(int n) {
  for (int i = 0; i < n; i++) {
    sink = mix(i);
    if (data[i] % 8 == 0)     // new
      sink = sink / 37 + 100; // new
  }
}

HOT new_call(int n) {
  for (int i = 0; i < n; i++) {
    sink = mix(i);
    sink = mix(data[i]); // new
  }
}

HOT library_call(int n) {
  for (int i = 0; i < n; i++) {
    sink = mix(i);
    sink = strlen(text + sink % 4); // new
  }
}

HOT rare_library_call(int n) {
  for (int i = 0; i < n; i++) {
    sink = mix(i);
    if (i % 1000 == 999)              // new
      sink = strlen(text + sink % 4); // new
  }
}

HOT unrolled(int n) {
  unsigned hash = 0;
  for (int i = 0; i < n; i++) {
    hash = hash * 31 + data[i];
    hash ^= hash >> 15; // new
    hash *= 0x2c1b3c6d; // new
    hash ^= hash >> 12; // new
  }
  sink = hash;
}

HOT now_unrolled(int n) {
  unsigned hash = 0;
  for (int i = 0; i < n; i++) {
    hash = hash * 31 + data[i];
    hash += mix(hash); // old
  }
  sink = hash;
}

HOT line_replaced(int n) {
  unsigned hash = 1;
  for (int i = 0; i < n; i++)
    hash = hash * hash + data[i];            // old
  hash = (hash * hash + data[i]) % 1000003u; // new
  sink = hash;
}

HOT vector_work(int n) {
  for (int i = 0; i < n; i++) {
    other[i] += data[i];
    other[i] ^= other[i] >> 3; // new
  }
}

HOT no_longer_vector(int n) {
  for (int i = 0; i < n; i++) {
    other[i] += data[i] >> 3;
    sink = i; // new
  }
}

HOT new_loop(int n) {
  for (int i = 0; i < n; i++) {
    sink = mix(i);
    for (unsigned k = data[i]; k; k >>= 4) // new
      sink = k;                            // new
  }
}

HOT longer_loop(void) {
  for (int i = 0; i < 3000; i++)   // old
    for (int i = 0; i < 6000; i++) // new
      sink = mix(i);
}

HOT longer_step(int n) {
  for (int i = 0; i < n; i++)      // old
    for (int i = 0; i < n; i += 2) // new
      sink = sink * 37 + data[i];
}

HOT step_in_body(int n) {
  long i = 0;
  while (i < n) {
    sink = mix(data[i]);
    i++;    // old
    i += 2; // new
  }
}

HOT turned_condition(int n) {
  for (int i = 0; i < n; i++) {
    if (data[i] % 16 == 0)   // old
      if (data[i] % 16 != 0) // new
        sink = sink / (i + 1) / (data[i] + 3);
  }
}

HOT rewritten(int n) {
  for (int i = 0; i < n; i++)   // old
    sink = sink * 37 + data[i]; // old
  for (float f = n; f > 1;)     // new
    sink = f = f / 1.01f - 1;   // new
}

static inline unsigned scramble(unsigned x) {
  x = (x ^ x >> 16) * 0x45d9f3b;
  x = (x ^ x >> 13) * 0x119de1f3;
  return x ^ x >> 15;
}

HOT inlined_twice(int n) {
  unsigned hash = 1;
#pragma nounroll
  for (int i = 0; i < n; i++) {
    hash = scramble(hash + data[i]);
    hash = scramble(hash); // new
  }
  sink = hash;
}

HOT hoisted(int n) {
  sink = sink * 37 + n; // new
  for (int i = 0; i < n; i++) {
    other[i] = mix(i);
    sink = sink * 37 + n; // old
  }
}

// clang-format off
HOT one_line(int n) {
  unsigned hash = 1;
  for (int i = 0; i < n; i++) hash = hash * 31 + data[i];             // old
  for (int i = 0; i < n; i++) hash = hash * 31 + data[i] + hash / 99; // new
  sink = hash;
}
// clang-format on

HOT outsourced(int n) {
  for (int i = 0; i < n; i++) {
    for (unsigned k = 0; k < sizeof text; k++) // old
      sink = ((volatile char *)text)[k];       // old
    sink = strlen(text + sink % 4);            // new
  }
}

HOT removed(int n) {          // old
  for (int i = 0; i < n; i++) // old
    sink = mix(sink);         // old
} // old

HOT cold(int n) {
  sink = n;
  sink = sink * 37 + n; // new
}

int main(int argc, char **argv) {
  (void)argv;
  int n = N - argc;
  for (int i = 0; i < N; i++)
    data[i] = mix(i + 12345) >> 5;
  cold(n);
  for (int round = 0; round < 20; round++) {
    untouched(n), more_work(n), less_work(n), rare_path(n), unused_path(n);
    new_branch(n), new_call(n), library_call(n), unrolled(n), now_unrolled(n);
    rare_library_call(n);
    line_replaced(n), new_loop(n), longer_loop(), rewritten(n);
    inlined_twice(n), hoisted(n), one_line(n), outsourced(n);
    longer_step(n), step_in_body(n), turned_condition(n);
    for (int again = 0; again < 8; again++)
      vector_work(n), no_longer_vector(n);
    removed(n); // old
  }
}
