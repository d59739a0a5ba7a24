#define _GNU_SOURCE
#include "scenes.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

unsigned tiny(unsigned), large(unsigned);
unsigned in_library(unsigned), large_in_library(unsigned);
void found_unoptimised(void);

enum { MANY = 20000, LONG = 1 << 16 };
static char from[LONG], to[LONG];
static volatile size_t long_size = LONG, short_size = 24;

APART void *checked_malloc(size_t size) {
  void *memory = malloc(size);
  if (!memory)
    abort();
  return memory;
}

APART void found_churn(void) {
  for (int i = 0; i < MANY; i++) {
    char *buffer = checked_malloc(2000); // found: allocation-churn
    USE(buffer);
    free(buffer);
  }
}

APART void near_churn(void) {
  char *buffer = checked_malloc(2000);
  for (int i = 0; i < 50 * MANY; i++)
    USE(buffer);
  free(buffer);
}

APART void found_growth(void) {
  char *text = from;
  USE(&text);
  for (size_t size = 1; size < long_size; size += 64) {
    char *larger = malloc(size + 64);
    memcpy(larger, text, size); // found: regrowing-container
    if (text != from)
      free(text);
    USE(text = larger);
  }
  free(text);
}

// This one's copy is used before it is freed.
APART void near_growth(void) {
  for (int i = 0; i < 500; i++) {
    size_t size = long_size;
    char *copy = malloc(size);
    memcpy(copy, from, size);
    for (size_t at = 0; at < short_size; at++)
      USE(copy + at);
    free(copy);
  }
}

APART void found_copy(void) {
  for (int i = 0; i < 500; i++) {
    memcpy(to, from, long_size); // found: large-copy
    USE(to);
  }
}

APART void near_copy(void) {
  for (int i = 0; i < 10 * MANY; i++) {
    memcpy(to, from, short_size);
    USE(to);
  }
}

APART void found_rescan(void) {
  memset(to, 'a', 12000);
  USE(to);
  for (size_t i = 0; i < strlen(to); i++) { // found: rescan
    to[i] ^= 32;
    USE(to);
  }
}

APART void near_rescan(void) {
  strcpy(from, "short");
  for (int i = 0; i < 10 * MANY; i++) {
    USE(from);
    USE(strlen(from));
  }
}

APART void found_reads(void) {
  int file = open("/dev/zero", O_RDONLY);
  for (int i = 0; i < 5000; i++)
    USE(read(file, to, 1)); // found: small-system-calls
  close(file);
}

APART void near_reads(void) {
  static char piece[1 << 20];
  int file = open("/dev/zero", O_RDONLY);
  for (int i = 0; i < 50; i++)
    USE(read(file, piece, sizeof piece));
  close(file);
}

static atomic_int is_ready;

static void *get_ready(void *unused) {
  usleep(50000);
  is_ready = 1;
  return unused;
}

APART void found_spin(void) {
  pthread_t thread;
  is_ready = 0;
  pthread_create(&thread, NULL, get_ready, NULL);
  while (!is_ready) { // found: busy-wait
  }
  pthread_join(thread, NULL);
}

APART void near_spin(void) {
  unsigned hash = 1;
  is_ready = 0;
  while (!is_ready && (hash = hash * 1664525 + 1013904223) > 5000) {
  }
  USE(hash);
}

APART double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec / 1e9;
}

APART void found_clock(void) {
  double end = now() + 0.02;
  while (now() < end) { // found: busy-wait
  }
}

APART void near_clock(void) {
  static double stamps[MANY];
  for (int i = 0; i < MANY; i++)
    stamps[i] = now();
  USE(stamps);
}

APART void found_naps(void) {
  for (int i = 0; i < 200; i++)
    usleep(1); // found: frequent-wake-ups
}

APART void near_naps(void) {
  usleep(1000);
  for (int i = 0; i < 1000 * MANY; i++)
    USE(i);
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

// It gives up its core with the lock held, so threads meet even on one core.
APART void *take_turns(void *unused) {
  for (int i = 0; i < 500; i++) {
    pthread_mutex_lock(&lock); // found: lock-contention
    usleep(1);
    pthread_mutex_unlock(&lock);
  }
  return unused;
}

APART void found_lock(void) {
  pthread_t threads[3];
  for (int i = 0; i < 3; i++)
    pthread_create(&threads[i], NULL, take_turns, NULL);
  for (int i = 0; i < 3; i++)
    pthread_join(threads[i], NULL);
}

APART void near_lock(void) {
  for (int i = 0; i < 5 * MANY; i++) {
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
  }
}

APART void found_file(void) {
  for (unsigned i = 0; i < 50 * MANY; i++)
    USE(tiny(i)); // found: call-across-files
}

APART void near_file(void) {
  for (unsigned i = 0; i < MANY; i++)
    USE(large(i));
}

APART void found_plt(void) {
  for (unsigned i = 0; i < 50 * MANY; i++)
    USE(in_library(i)); // found: call-through-plt
}

APART void near_plt(void) {
  for (unsigned i = 0; i < 100; i++)
    USE(large_in_library(i));
}

static int by_value(const void *a, const void *b) {
  return *(const int *)a - *(const int *)b;
}

static int by_hash(const void *a, const void *b) {
  unsigned first = *(const int *)a, second = *(const int *)b;
  for (size_t i = 0; i < short_size; i++)
    first = first * 31 + 7, second = second * 31 + 7;
  return (first > second) - (first < second);
}

static int numbers[MANY];

APART void found_sort(void) {
  qsort(numbers, MANY, sizeof(int), by_value); // found: call-through-pointer
  USE(numbers);
}

APART void near_sort(void) {
  qsort(numbers, MANY, sizeof(int), by_hash);
  USE(numbers);
}

static double weights[4096];

APART void found_vector(void) {
  for (int round = 0; round < 200; round++) {
    double product = 1; // on AArch64, clang would vectorise a sum
    USE(weights);
    for (int i = 0; i < 4096; i++) // found: not-vectorised
      product *= weights[i];
    USE((long)product);
  }
}

// One loop is vectorised, one is a recurrence, and one may stop at any round.
APART void near_vector(void) {
  unsigned hash = 0, at = 0;
  for (int round = 0; round < 8; round++) {
    USE(numbers);
    for (int i = 0; i < MANY; i++)
      numbers[i] += i;
  }
  for (int i = 0; i < MANY; i++)
    hash = hash * 33 + numbers[i];
  to[LONG - 1] = 1;
  USE(to);
  while (!to[at])
    at++;
  USE(hash + at);
}

APART void near_unoptimised(void) {
  unsigned hash = 0;
  for (unsigned i = 0; i < 1000000; i++)
    hash = hash * 31 + i;
  USE(hash);
}

int main(int count, char **words) {
  SCENE(churn);
  SCENE(growth);
  SCENE(copy);
  SCENE(rescan);
  SCENE(reads);
  SCENE(spin);
  SCENE(clock);
  SCENE(naps);
  SCENE(lock);
  SCENE(file);
  SCENE(plt);
  SCENE(sort);
  SCENE(vector);
  SCENE(unoptimised);
}
