/* Gives each thread its own copy of a module's counters: a "slot".
 *
 * A constructor makes the first few slots, so a thread usually gets one with no
 * system call, and in a sandbox always does. The rest runs in the middle of the
 * program's functions and signal handlers: it calls no library, leaves errno
 * alone and touches no vector register. Every object carries this code, so it
 * stays small. It may have no data of its own. */

#include "slots.h"

enum {
  /* A module starts with this much room for slots, and with more where it may
   * never be able to add to them. mlockall counts every byte. */
  FIRST_BYTES = 64 << 10,
  FIRST_SLOTS = 16,
  SANDBOX_FACTOR = 16,
  ENTRIES_PER_SLOT = 64, /* two threads that share one are both slower */
  MOST_ENTRIES = 1 << 16,
  MOST_TRIES = 256,
  CLAIMED = 1, /* an owner that is no thread pointer */
};

/* Finds a thread by its thread pointer, from bit 12 up. An entry outlives its
 * owner: a later thread with the same pointer adds to the same slot. */
struct table {
  word mask; /* the last entry's place, in bytes */
  word unused;
  struct entry {
    word owner, offset;
  } entries[];
};

struct state {
  struct module module;
  word counter_bytes;
  struct table *table;
  struct group *latest;
  word slots, first_slots;
  word recorded, growing, threads;
  struct process *process, own_process;
  struct recorder recorder;
};

static void set_tls(struct state *state, word offset) {
  if (state->module.tls_offset)
    *(word *)(thread_pointer() + state->module.tls_offset) = offset;
}

static int is_sandboxed(struct state *state) {
  struct process *process = state->process;
  return __atomic_load_n(&process->sandboxed, __ATOMIC_RELAXED) ||
         (process->may_sandbox && !process->sees_sandbox);
}

SMALL void confess(struct state *state, word flag) {
  __atomic_fetch_or(&state->latest->flags,
                    flag | (is_sandboxed(state) ? IN_SANDBOX : 0),
                    __ATOMIC_RELAXED);
}

/* A thread's entry, or else the free one that it would get, or else null. */
SMALL struct entry *entry_of(struct table *table, word self) {
  for (word tried = 0; tried < MOST_TRIES; tried++) {
    word place = ((self >> 8) + tried * sizeof(struct entry)) & table->mask;
    struct entry *entry = &table->entries[place / sizeof *entry];
    word owner = __atomic_load_n(&entry->owner, __ATOMIC_ACQUIRE);
    if (!owner || owner == self)
      return entry;
  }
  return 0;
}

/* Neither a signal handler nor a child may meet an entry that is half made. */
SMALL void enter(struct table *table, word self, word offset) {
  for (struct entry *entry; (entry = entry_of(table, self));) {
    word owner = 0;
    if (__atomic_compare_exchange_n(&entry->owner, &owner, CLAIMED, 0,
                                    __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)) {
      entry->offset = offset;
      __atomic_store_n(&entry->owner, owner = self, __ATOMIC_RELEASE);
    }
    if (owner == self)
      return;
  }
}

/* A thread whose entry comes too late to be copied takes a second slot. */
SMALL void fit_table(struct state *state) {
  struct table *old = state->table, *table;
  word old_count = old ? old->mask / sizeof(struct entry) + 1 : 0, count = 256;
  word most = old ? MOST_ENTRIES : FIRST_SLOTS * ENTRIES_PER_SLOT;
  while (count < state->slots * ENTRIES_PER_SLOT && count < most)
    count *= 4;
  word bytes = sizeof *table + count * sizeof(struct entry);
  if (count <= old_count || !(table = map(0, bytes, MAP_PRIVATE_ANONYMOUS, -1)))
    return;
  table->mask = (count - 1) * sizeof(struct entry);
  while (old_count--) {
    struct entry *entry = &old->entries[old_count];
    word owner = __atomic_load_n(&entry->owner, __ATOMIC_ACQUIRE);
    if (owner > CLAIMED)
      enter(table, owner, entry->offset);
  }
  if (!__atomic_compare_exchange_n(&state->table, &old, table, 0,
                                   __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
    return;
  struct greencc_hooks *hooks = state->module.hooks;
  for (; old && hooks != state->module.hooks_end; hooks++) {
    word before = (word)old; /* a probe must never meet too large a mask */
    if (__atomic_compare_exchange_n(&hooks->table, &before, (word)table, 0,
                                    __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
      __atomic_store_n(&hooks->mask, table->mask, __ATOMIC_RELEASE);
  }
}

/* Each group is a quarter of all before it, so many threads make few. */
SMALL int add_group(struct state *state) {
  word slots = state->slots / 4;
  if (slots < state->first_slots)
    slots = state->first_slots;
  struct group *group =
      state->recorded
          ? map_file(0, slots, state->counter_bytes, &state->recorder)
          : map_memory(0, slots, state->counter_bytes);
  if (!group)
    return 0;
  group->earlier = state->latest;
  state->slots += slots;
  __atomic_store_n(&state->latest, group, __ATOMIC_RELEASE);
  fit_table(state);
  return 1;
}

/* False if there will be nothing after this full group. Alone, the one call is
 * the mmap that malloc also makes for a new thread. Files are dearer, so
 * threads wait for one to be made. */
SMALL int grow(struct state *state, struct group *full) {
  if (is_sandboxed(state))
    return 0;
  if (!state->recorded)
    return add_group(state);
  word all = -1, blocked, pause[2], patience = 20000;
  pause[0] = 0;
  pause[1] = 100000;
  SYSTEM(SYS_SIGPROCMASK, SIG_SETMASK, &all, &blocked, sizeof all);
  while (__atomic_exchange_n(&state->growing, 1, __ATOMIC_ACQUIRE) &&
         --patience) /* its holder may be in the parent of a raw clone */
    SYSTEM(SYS_NANOSLEEP, pause);
  int grown = state->latest != full || add_group(state);
  __atomic_store_n(&state->growing, 0, __ATOMIC_RELEASE);
  SYSTEM(SYS_SIGPROCMASK, SIG_SETMASK, &blocked, 0, sizeof all);
  return grown;
}

SMALL word take_slot(struct state *state) {
  struct group *group;
  word index;
  __atomic_fetch_add(&state->threads, 1, __ATOMIC_RELAXED);
  do {
    group = __atomic_load_n(&state->latest, __ATOMIC_ACQUIRE);
    index = __atomic_fetch_add(&group->taken, 1, __ATOMIC_RELAXED);
  } while (index >= group->slots && grow(state, group));
  /* Counting in another thread's slot may drop increments, but not all. */
  if (index >= group->slots)
    confess(state, SLOT_SHARED);
  return (word)(group + 1) - (word)state->module.counters +
         index % (group->slots ?: 1) * slot_bytes(state->counter_bytes);
}

SMALL word find(struct state *state) {
  word self = thread_pointer(), offset;
  struct entry *entry =
      entry_of(__atomic_load_n(&state->table, __ATOMIC_ACQUIRE), self);
  if (entry && entry->owner == self)
    offset = entry->offset;
  else if (entry) {
    offset = take_slot(state);
    enter(state->table, self, offset);
  } else {
    confess(state, SLOT_SHARED);
    offset = (word)(state->latest + 1) - (word)state->module.counters;
  }
  set_tls(state, offset);
  return offset;
}

/* A child must stop counting in its parent's files. Addresses of counters are
 * live in registers, so the group that has its slot is replaced where it is. */
SMALL int leave_parent(struct state *state, word own) {
  word bytes = state->counter_bytes;
  struct group *kept = state->latest, *group = kept;
  while (kept->earlier && own - (word)kept >= group_bytes(kept->slots, bytes))
    kept = kept->earlier;
  struct group *before_kept = kept->earlier;
  if (is_sandboxed(state) ||
      !map_file(kept, kept->slots, bytes, &state->recorder))
    return 0;
  if (own - (word)kept < group_bytes(kept->slots, bytes))
    kept->taken = (own - (word)(kept + 1)) / kept->slot_bytes + 1;
  while (group) {
    struct group *earlier = group == kept ? before_kept : group->earlier;
    if (group != kept)
      map_memory(group, group->slots, bytes);
    group = earlier;
  }
  state->latest = kept;
  state->slots = kept->slots;
  return 1;
}

SMALL void after_fork(struct state *state) {
  struct table *table = state->table;
  word self = thread_pointer();
  struct entry *own = entry_of(table, self);
  int counts = own && own->owner == self;
  word offset = counts ? own->offset : 0;
  state->growing = 0;
  int left =
      leave_parent(state, counts ? (word)state->module.counters + offset : 0);
  for (word index = 0; index <= table->mask / sizeof *own; index++)
    if (table->entries[index].owner)
      table->entries[index].owner = 0;
  if (counts && left && state->latest->taken)
    enter(table, self, offset);
  else if (counts && !left)
    confess(state, FORK_SHARED);
  set_tls(state, NO_OFFSET);
}

/* A thread that still runs at exit changes its slot after this, which lets the
 * recorder see it. In a sandbox, the slots may be those of other processes. */
SMALL void note_end(struct state *state) {
  if (!state->recorded || !state->threads || is_sandboxed(state))
    return;
  struct entry *own = entry_of(state->table, thread_pointer());
  word slot =
      own && own->owner ? (word)state->module.counters + own->offset : 0;
  if (slot && state->threads == 1)
    return;
  for (struct group *group = state->latest; group; group = group->earlier) {
    word *at = (word *)(group + 1), sum = 0, index = 0;
    word width = slot_bytes(state->counter_bytes) / sizeof *at;
    group->at_end.own = -1;
    for (; index < group->taken && index < group->slots; index++, at += width)
      if ((word)at == slot)
        group->at_end.own = index;
      else
        for (word counter = 0; counter < width; counter++)
          sum += __atomic_load_n(at + counter, __ATOMIC_RELAXED);
    group->at_end.taken = index;
    group->at_end.sum = sum;
    __atomic_fetch_or(&group->flags, ENDED, __ATOMIC_RELEASE);
  }
}

SMALL int make_first_group(struct state *state) {
  word factor = state->process->may_sandbox ? SANDBOX_FACTOR : 1;
  word slots = FIRST_BYTES * factor / slot_bytes(state->counter_bytes);
  word most = FIRST_SLOTS * factor;
  state->first_slots = slots < 2 ? 2 : slots > most ? most : slots;
  return add_group(state) && state->table;
}

/* A module may hold several copies of the runtime, and only the first starts.
 */
SMALL struct state *start(const struct module *module) {
  struct greencc_hooks *hooks = module->hooks;
  for (; hooks != module->hooks_end; hooks++)
    if (hooks->look_up || hooks->sandboxed)
      return 0;
  word bytes = (word)module->counters_end - (word)module->counters;
  struct state *state;
  if (hooks == module->hooks || !bytes ||
      !(state = map(0, sizeof *state, MAP_PRIVATE_ANONYMOUS, -1)))
    return 0;
  __builtin_memcpy_inline(&state->module, module, sizeof *module);
  state->counter_bytes = bytes;
  state->recorded = find_recorder(&state->recorder, module);
  state->process = state->recorder.process ?: &state->own_process;
  if (state->recorded && !make_first_group(state)) {
    if (state->process->last_flags)
      *state->process->last_flags |= MODULE_MISSING;
    state->recorded = 0;
  }
  if (!state->recorded && !make_first_group(state))
    return 0;

  *module->state = state;
  for (hooks = module->hooks; hooks != module->hooks_end; hooks++) {
    hooks->look_up = module->look_up;
    hooks->to_sandboxed =
        (word)&state->process->sandboxed - (word)&hooks->sandboxed;
    struct table *table = state->table;
    __atomic_store_n(&hooks->table, (word)table, __ATOMIC_RELEASE);
    __atomic_store_n(&hooks->mask, table->mask, __ATOMIC_RELEASE);
    __atomic_store_n(&hooks->tls_offset, module->tls_offset, __ATOMIC_RELEASE);
  }
  /* What ran before this, such as the resolvers of indirect functions. */
  for (word *at = module->counters;
       state->recorded && at != module->counters_end; at++)
    if (*at) {
      *(word *)((word)at + find(state)) += *at;
      if (state->recorder.threads > 1)
        confess(state, EARLY_THREAD);
    }
  return state;
}

__attribute__((used)) static word core(enum request request, void *given) {
  if (request == FIND)
    return find(given);
  if (request == AFTER_FORK)
    return after_fork(given), 0;
  if (request == END)
    return note_end(given), 0;
  struct state *state = start(given);
  return state && state->recorded;
}

#ifdef AS_BYTES
__asm__(BY_ISA("jmp", "b") " core"); /* this comes first */
#endif
