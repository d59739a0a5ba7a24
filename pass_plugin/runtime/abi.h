/* What the plugin, the runtime and the readers of binaries agree on.
 * Every name carries the version, so that objects from different releases can
 * share a program. docs/how-it-works/counters.md describes the formats. */

#ifndef GREENCC_ABI_H
#define GREENCC_ABI_H

#define GREENCC_NAME(name) __greencc_v2_##name
#define GREENCC_QUOTE(words) #words
#define GREENCC_TEXT(words) GREENCC_QUOTE(words)

#define GREENCC_COUNTERS_SECTION greencc_counters_v2
#define GREENCC_HOOKS_SECTION greencc_hooks_v2
#define GREENCC_PROBES_SECTION ".greencc.probes.v2"
#define GREENCC_SKIPPED_SECTION ".greencc.skipped.v1"
#define GREENCC_FLAGS_SECTION ".greencc.flags.v1"
#define GREENCC_SOURCES_SECTION ".greencc.sources.v1"

/* A probe's record has its kind in the low bits of a word, and its edge above.
 */
enum { GREENCC_KIND_BITS = 2, GREENCC_MOST_EDGES = 1 << 14 };

/* Each object has one of these, and its probes refer to nothing else. It is all
 * zeros until the runtime starts, and until then the probes count in the
 * counters' own section. So an object works before libc is ready, and with a
 * runtime that a tool has renamed or dropped. */
struct greencc_hooks {
  unsigned long table; /* the address of the table of threads */
  unsigned long mask;  /* its mask, or that of an earlier and smaller table */
  unsigned long tls_offset;   /* of the word that has this thread's offset */
  unsigned long look_up;      /* the address of the routine for a new thread */
  unsigned long to_sandboxed; /* from the next word to the process's own flag */
  unsigned long sandboxed;
};

#endif
