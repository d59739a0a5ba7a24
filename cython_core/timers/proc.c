/* Reads the process's mappings and its threads' usage from /proc, in ways that
 * a signal handler may. */

#include "timers.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

enum { MOST_MAPPINGS = 4096, PATH_BYTES = 4096, LONGEST_WAIT_SAMPLES = 64 };

/* The code mappings that the recorder has been told of. */
static struct {
  uint64_t low, high;
} told[MOST_MAPPINGS];
static unsigned told_count, line_count, samples, next_look;
static char telling;

static int was_told(uint64_t address) {
  for (unsigned i = __atomic_load_n(&told_count, __ATOMIC_ACQUIRE); i--;)
    if (told[i].low <= address && address < told[i].high)
      return 1;
  return 0;
}

static uint64_t take_number(const char **text, unsigned base) {
  uint64_t value = 0;
  for (char digit; (digit = *(*text)++) >= '0' && digit != ':';)
    value = value * base + (digit > '9' ? digit - 'a' + 10 : digit - '0');
  return value;
}

/* A line is "low-high rwxp offset major:minor inode path". */
static void tell_mapping(const char *line) {
  static struct {
    struct mapping_record fixed;
    char path[PATH_BYTES + 64];
  } record;
  uint64_t low = take_number(&line, 16), high = take_number(&line, 16);
  if (line[2] != 'x' || (was_told(low) && was_told(high - 1)))
    return;
  line += 5;
  record.fixed = (struct mapping_record){.header.type = PERF_RECORD_MMAP2,
                                         .pid = process_id,
                                         .address = low,
                                         .size = high - low};
  record.fixed.offset = take_number(&line, 16);
  record.fixed.major = take_number(&line, 16);
  record.fixed.minor = take_number(&line, 16);
  record.fixed.inode = take_number(&line, 10);
  strcpy(record.path, line + strspn(line, " "));
  size_t length = strlen(record.path), padded = length / 8 * 8 + 8;
  struct record_origin from = origin();
  memset(record.path + length, 0, padded - length);
  memcpy(record.path + padded, &from, sizeof from);
  record.fixed.header.size = sizeof record.fixed + padded + sizeof from;
  greencc_ring_write(ring, &record, record.fixed.header.size / 8, NULL);
  unsigned count = told_count % MOST_MAPPINGS;
  told[count].low = low;
  told[count].high = high;
  __atomic_store_n(&told_count, count + 1, __ATOMIC_RELEASE);
}

static void tell_mappings(void) {
  static char chunk[4096], line[PATH_BYTES];
  if (kernel_only || __atomic_test_and_set(&telling, __ATOMIC_ACQUIRE))
    return;
  long file = CALL(openat, AT_FDCWD, "/proc/thread-self/maps", O_CLOEXEC);
  size_t length = line_count = 0;
  for (long got; (got = CALL(read, file, chunk, sizeof chunk)) > 0;)
    for (long at = 0; at < got; at++)
      if (chunk[at] == '\n') {
        line[length] = line[length + 1] = 0;
        length = 0;
        line_count++;
        tell_mapping(line);
      } else if (length < sizeof line - 2)
        line[length++] = chunk[at];
  CALL(close, file);
  __atomic_clear(&telling, __ATOMIC_RELEASE);
}

void tell_mapping_of(uint64_t address) {
  if (!was_told(address))
    tell_mappings();
}

/* A library that has just been loaded may only ever be a caller. Looking for
 * those gets rarer with time, and with the cost of looking. */
void tell_mappings_at_times(void) {
  unsigned seen = __atomic_add_fetch(&samples, 1, __ATOMIC_RELAXED);
  if (!with_stacks || (int)(seen - next_look) < 0)
    return;
  tell_mappings();
  next_look = seen + line_count / 16 +
              (seen < LONGEST_WAIT_SAMPLES ? seen : LONGEST_WAIT_SAMPLES);
}

void forget_mappings(void) { told_count = samples = next_look = telling = 0; }

/* The next library may be loaded at the same address. */
EXPORTED int dlclose(void *library) {
  int result = NEXT(dlclose)(library);
  __atomic_store_n(&told_count, 0, __ATOMIC_RELEASE);
  return result;
}

/* Returns the length. The text is empty if the file cannot be read. */
long read_text(const char *path, char *text, size_t size) {
  long file = CALL(openat, AT_FDCWD, path, O_CLOEXEC), length = 0;
  if (file >= 0) {
    length = CALL(read, file, text, size - 1);
    CALL(close, file);
  }
  text[length = length > 0 ? length : 0] = 0;
  return length;
}

uint64_t number_after(const char *text, const char *label) {
  if (!(text = strstr(text, label)))
    return 0;
  text += strlen(label);
  return take_number(&text, 10);
}

void read_usage(int tid, struct usage_record *usage) {
  static char path[64], text[8192];
  snprintf(path, sizeof path, "/proc/self/task/%d/status", tid);
  read_text(path, text, sizeof text);
  usage->wakeups = number_after(text, "\nvoluntary_ctxt_switches:\t");
  usage->preemptions = number_after(text, "\nnonvoluntary_ctxt_switches:\t");
  snprintf(path, sizeof path, "/proc/self/task/%d/stat", tid);
  read_text(path, text, sizeof text);
  /* The name is the second field, and the minor and major faults are the tenth
   * and the twelfth. */
  const char *at = strrchr(text, ')');
  for (int field = 3; at && (at = strchr(at + 1, ' ')) && field <= 12; field++)
    if (field == 10 || field == 12)
      usage->page_faults += number_after(at, " ");
}
