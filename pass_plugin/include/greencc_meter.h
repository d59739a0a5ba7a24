/* Energy and power at run time, for C and C++. Include <greencc.h>, which
 * includes this. docs/reference/api.md is the manual.
 *
 *   double greencc_energy(int socket);  joules since the first query
 *   double greencc_power(int socket);   watts since the previous power query
 *
 * Socket -1 is all of them. Both give NAN when there is no meter, or when it
 * is stuck. */
#ifndef GREENCC_METER_H
#define GREENCC_METER_H

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
  GREENCC_METER_ZONES = 32,
  GREENCC_METER_PATH = 512,
  GREENCC_METER_WORD = 32,
  /* No package draws this much, so a step that implies it is a reset. */
  GREENCC_METER_MOST_WATTS = 2000,
  /* RAPL updates every millisecond, so power over this long is good to 2%. */
  GREENCC_METER_WINDOW_MS = 50,
  GREENCC_METER_PATIENCE_MS = 250,
  GREENCC_METER_STUCK_MS = 1000
};

struct greencc_meter_zone {
  char path[GREENCC_METER_PATH];
  int socket, is_dram, is_power, has_moved;
  double wraps_at, raw, raw_seconds, first_seconds, joules;
  double watts, window_seconds, window_joules;
};

struct greencc_meter_state {
  char lock, opened;
  int count;
  struct greencc_meter_zone zones[GREENCC_METER_ZONES];
};

/* Weak, so that every file of a program shares one. The name changes with the
 * layout. */
extern struct greencc_meter_state greencc_meter_state_2;
__attribute__((weak)) struct greencc_meter_state greencc_meter_state_2;

/* libc's headers hide these from strict C99. */
int greencc_meter_clock(int, long *) __asm__("clock_gettime");
int greencc_meter_sleep(const long *, long *) __asm__("nanosleep");
char *greencc_meter_getenv(const char *) __asm__("secure_getenv");

static __inline__ double greencc_meter_seconds(void) {
  long now[2] = {0, 0};
  greencc_meter_clock(1 /* CLOCK_MONOTONIC */, now);
  return (double)now[0] + (double)now[1] / 1e9;
}

static __inline__ void greencc_meter_pause(long microseconds) {
  long span[2] = {0, 0};
  span[1] = microseconds * 1000;
  greencc_meter_sleep(span, span);
}

/* A path under sysfs, or an empty one if it is too long. */
__attribute__((format(printf, 2, 3))) static __inline__ const char *
greencc_meter_path(char *path, const char *format, ...) {
  const char *root = greencc_meter_getenv("GREENCC_SYSFS");
  char tail[128];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(tail, sizeof tail, format, arguments);
  va_end(arguments);
  if (snprintf(path, GREENCC_METER_PATH, "%s/class/%s",
               root && *root ? root : "/sys", tail) >= GREENCC_METER_PATH)
    *path = 0;
  return path;
}

/* A file's first line, or an empty one if it cannot be read. */
static __inline__ const char *greencc_meter_word(char *word, const char *path) {
  FILE *file = fopen(path, "re");
  if (!file || !fgets(word, GREENCC_METER_WORD, file))
    *word = 0;
  if (file)
    fclose(file);
  word[strcspn(word, "\n")] = 0;
  return word;
}

/* A file's microjoules or microwatts, in whole units, or -1. */
static __inline__ double greencc_meter_value(const char *path) {
  char word[GREENCC_METER_WORD], *end;
  long long value = strtoll(greencc_meter_word(word, path), &end, 10);
  return end == word ? -1 : (double)value / 1e6;
}

static __inline__ int greencc_meter_is_amd(void) {
  char text[128] = "";
  FILE *file = fopen("/proc/cpuinfo", "re");
  if (file) {
    text[fread(text, 1, sizeof text - 1, file)] = 0;
    fclose(file);
  }
  return !!strstr(text, "AuthenticAMD");
}

static __inline__ void greencc_meter_add(const char *path, int socket,
                                         int is_dram, int is_power,
                                         double wraps_at) {
  struct greencc_meter_state *state = &greencc_meter_state_2;
  struct greencc_meter_zone *zone = &state->zones[state->count];
  if (state->count == GREENCC_METER_ZONES)
    return;
  state->count++;
  memset(zone, 0, sizeof *zone);
  memcpy(zone->path, path, strlen(path));
  zone->socket = socket;
  zone->is_dram = is_dram;
  zone->is_power = is_power;
  zone->wraps_at = wraps_at;
  zone->raw = greencc_meter_value(path);
  zone->raw_seconds = zone->window_seconds = greencc_meter_seconds();
  zone->first_seconds = zone->raw_seconds;
  zone->watts = -1;
}

static __inline__ void greencc_meter_add_rapl(const char *id, int socket,
                                              int is_dram) {
  char path[GREENCC_METER_PATH];
  double wraps_at = greencc_meter_value(greencc_meter_path(
      path, "powercap/intel-rapl:%s/max_energy_range_uj", id));
  greencc_meter_path(path, "powercap/intel-rapl:%s/energy_uj", id);
  greencc_meter_add(path, socket, is_dram, 0, wraps_at);
}

/* Packages and their DRAM. The other zones lie inside these or overlap them. */
static __inline__ void greencc_meter_find_powercap(void) {
  char path[GREENCC_METER_PATH], name[GREENCC_METER_WORD], id[24];
  unsigned index, inner;
  for (index = 0; index < GREENCC_METER_ZONES; index++) {
    int socket, die = 0;
    greencc_meter_path(path, "powercap/intel-rapl:%x/name", index);
    greencc_meter_word(name, path);
    /* AMD counts per socket, whatever the dies. */
    if (sscanf(name, "package-%d-die-%d", &socket, &die) < 1 ||
        (die && greencc_meter_is_amd()))
      continue;
    snprintf(id, sizeof id, "%x", index);
    greencc_meter_add_rapl(id, socket, 0);
    for (inner = 0; inner < 4; inner++) {
      snprintf(id, sizeof id, "%x:%x", index, inner);
      greencc_meter_path(path, "powercap/intel-rapl:%s/name", id);
      if (!strcmp(greencc_meter_word(name, path), "dram"))
        greencc_meter_add_rapl(id, socket, 1);
    }
  }
}

static __inline__ void greencc_meter_find_hwmon(void) {
  char path[GREENCC_METER_PATH], name[GREENCC_METER_WORD];
  int device, channel, socket;
  for (device = 0; device < 128; device++) {
    greencc_meter_path(path, "hwmon/hwmon%d/name", device);
    if (!strcmp(greencc_meter_word(name, path), "fam15h_power")) {
      greencc_meter_path(path, "hwmon/hwmon%d/power1_input", device);
      greencc_meter_add(path, greencc_meter_state_2.count, 0, 1, 0);
    } else if (!strcmp(name, "amd_energy") || !strcmp(name, "zenergy")) {
      for (channel = 1; *name; channel++) {
        greencc_meter_path(path, "hwmon/hwmon%d/energy%d_label", device,
                           channel);
        if (sscanf(greencc_meter_word(name, path), "Esocket%d", &socket) < 1)
          continue;
        greencc_meter_path(path, "hwmon/hwmon%d/energy%d_input", device,
                           channel);
        greencc_meter_add(path, socket, 0, 0, 0);
      }
      return;
    }
  }
}

/* A counter must keep moving. A steady load can hold a power sensor still, so
 * that need move only once. */
static __inline__ int greencc_meter_is_stuck(struct greencc_meter_zone *zone,
                                             double now) {
  double since = zone->is_power ? zone->first_seconds : zone->raw_seconds;
  if (zone->is_dram || (zone->is_power && zone->has_moved))
    return 0;
  return now - since > (int)GREENCC_METER_STUCK_MS / 1e3;
}

/* Returns 0 if the zone cannot be read now, or is stuck. */
static __inline__ int greencc_meter_update(struct greencc_meter_zone *zone) {
  double raw = greencc_meter_value(zone->path), now = greencc_meter_seconds();
  double step = raw - zone->raw, elapsed = now - zone->raw_seconds;
  int moved = raw < zone->raw || raw > zone->raw;
  if (raw < 0)
    return 0;
  if (zone->is_power)
    step = (raw + zone->raw) / 2 * elapsed;
  else if (step < 0)
    step += zone->wraps_at;
  if (zone->raw >= 0 && step > 0 &&
      step <= (elapsed + 0.1) * (int)GREENCC_METER_MOST_WATTS)
    zone->joules += step;
  if (moved || zone->is_power)
    zone->raw_seconds = now;
  zone->has_moved |= moved;
  zone->raw = raw;
  return !greencc_meter_is_stuck(zone, now);
}

/* Drops every zone unless all packages advance: in a VM they can be frozen. */
static __inline__ int greencc_meter_works(void) {
  struct greencc_meter_state *state = &greencc_meter_state_2;
  int index, waited_ms = 0;
  for (index = 0; index < state->count; index++) {
    struct greencc_meter_zone *zone = &state->zones[index];
    while (!zone->is_dram && zone->joules <= 0) {
      if (!greencc_meter_update(zone) ||
          waited_ms++ > GREENCC_METER_PATIENCE_MS)
        return state->count = 0;
      greencc_meter_pause(1000);
    }
  }
  return state->count;
}

static __inline__ double greencc_meter_watts(struct greencc_meter_zone *zone) {
  const double window = (int)GREENCC_METER_WINDOW_MS / 1e3;
  double elapsed;
  if (zone->is_power)
    return zone->raw;
  while ((elapsed = greencc_meter_seconds() - zone->window_seconds) < window) {
    if (zone->watts >= 0)
      return zone->watts;
    greencc_meter_pause(1000);
    greencc_meter_update(zone);
  }
  zone->watts = (zone->joules - zone->window_joules) / elapsed;
  zone->window_seconds += elapsed;
  zone->window_joules = zone->joules;
  return zone->watts;
}

static __inline__ double greencc_meter_query(int socket, int power) {
  struct greencc_meter_state *state = &greencc_meter_state_2;
  int index, found = 0, failed = 0, callers_errno = errno;
  double sum = 0;
  while (__atomic_test_and_set(&state->lock, __ATOMIC_ACQUIRE))
    greencc_meter_pause(20);
  if (!state->opened) {
    state->opened = 1;
    greencc_meter_find_powercap();
    if (!greencc_meter_works()) {
      greencc_meter_find_hwmon();
      greencc_meter_works();
    }
  }
  for (index = 0; index < state->count; index++) {
    struct greencc_meter_zone *zone = &state->zones[index];
    int readable = greencc_meter_update(zone);
    if ((socket != -1 && socket != zone->socket) || zone->raw < 0)
      continue;
    found = 1;
    failed |= !readable;
    if (readable)
      sum += power ? greencc_meter_watts(zone) : zone->joules;
    if (readable && power && !zone->is_dram)
      failed |= (zone->is_power ? zone->raw : zone->watts) <= 0;
  }
  __atomic_clear(&state->lock, __ATOMIC_RELEASE);
  errno = callers_errno;
  return found && !failed ? sum : __builtin_nan("");
}

static __inline__ double greencc_energy(int socket) {
  return greencc_meter_query(socket, 0);
}

static __inline__ double greencc_power(int socket) {
  return greencc_meter_query(socket, 1);
}

#ifdef __cplusplus
}
#endif

#endif
