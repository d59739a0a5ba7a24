# Part of events.pyx: each thread's wake-ups, context switches and page faults, and how it began.

cdef enum:
    WAKEUPS, PREEMPTIONS, PAGE_FAULTS, KINDS_OF_USE
    STACKS_KEPT = 4

cdef struct Task:
    uint64_t[KINDS_OF_USE] used  # while counting
    uint64_t[KINDS_OF_USE] totals  # of its whole life, as last read
    uint64_t faults_at_exit, own_faults, samples, stacks_seen
    int32_t[STACKS_KEPT] stacks
    Place start
    bint has_start, was_born


cdef class Tasks:
    cdef ordered_map[pair[uint32_t, uint32_t], Task] _tasks
    cdef unordered_map[uint32_t, uint32_t] _living  # the process of each thread
    cdef bint counting
    cdef readonly uint64_t sampled_births

    cdef Task* _task(self, uint32_t pid, uint32_t tid):
        return &self._tasks[pair[uint32_t, uint32_t](pid, tid)]

    cdef void begin(self, uint32_t pid, uint32_t tid, bint is_new, bint was_born):
        cdef Task* task = self._task(pid, tid)
        self._living[tid] = pid
        task.was_born |= was_born and self.counting
        if is_new:
            memset(task.totals, 0, sizeof(task.totals))
            task.faults_at_exit = 0

    cpdef void end(self, uint32_t tid):
        self._living.erase(tid)

    cdef void add_switches(self, usage_record* usage):
        cdef Task* task = self._task(usage.origin.pid, usage.origin.tid)
        task.used[WAKEUPS] += usage.wakeups * self.counting
        task.used[PREEMPTIONS] += usage.preemptions * self.counting

    cdef void add_faults_at_exit(self, count_record* record):
        """There is one record for each CPU."""
        cdef Task* task = self._task(record.pid, record.tid)
        task.faults_at_exit += record.count
        self.tell_totals(record.pid, record.tid, 0, 0, task.faults_at_exit)

    cpdef void tell_totals(
        self, uint32_t pid, uint32_t tid, uint64_t wakeups, uint64_t preemptions, uint64_t faults
    ):
        cdef Task* task = self._task(pid, tid)
        cdef uint64_t[KINDS_OF_USE] totals = [wakeups, preemptions, faults]
        for kind in range(<int>KINDS_OF_USE):
            if task.totals[kind] < totals[kind] < MOST_CREDIBLE_EVENTS:
                task.used[kind] += (totals[kind] - task.totals[kind]) * self.counting
                task.totals[kind] = totals[kind]

    cdef void excuse_faults(self, record_origin at, uint64_t faults):
        """Those that the timers caused, by writing to their ring, are not the program's."""
        if self.counting and faults < MOST_CREDIBLE_EVENTS:
            self._task(at.pid, at.tid).own_faults += faults

    cdef void tell_start(self, record_origin at, Place start):
        cdef Task* task = self._task(at.pid, at.tid)
        task.start, task.has_start = start, start.first >= 0

    cdef void add_sample(self, Sample* sample):
        """A few of its stacks are kept, at ever longer steps."""
        if not self.counting:
            return
        cdef Task* task = self._task(sample.pid, sample.tid)
        self.sampled_births += task.was_born
        task.was_born = False
        task.samples += 1
        if sample.stack >= 0 and not task.samples & task.samples - 1:
            task.stacks[task.stacks_seen % STACKS_KEPT] = sample.stack
            task.stacks_seen += 1

    cdef void clear(self):
        self.sampled_births = 0
        entry = self._tasks.begin()
        while entry != self._tasks.end():
            memset(dereference(entry).second.used, 0, sizeof(uint64_t) * KINDS_OF_USE)
            dereference(entry).second.samples = dereference(entry).second.stacks_seen = 0
            dereference(entry).second.own_faults = 0
            preincrement(entry)

    def living(self):
        return [(entry.second, entry.first) for entry in self._living]

    def rows(self):
        cdef Task task
        rows = {}
        for entry in self._tasks:
            task = entry.second
            if task.samples or task.used[WAKEUPS] | task.used[PREEMPTIONS] | task.used[PAGE_FAULTS]:
                rows[<int32_t>entry.first.first, <int32_t>entry.first.second] = (
                    task.used[WAKEUPS],
                    task.used[WAKEUPS] + task.used[PREEMPTIONS],
                    task.used[PAGE_FAULTS] - min(task.own_faults, task.used[PAGE_FAULTS]),
                    list(task.stacks)[: task.stacks_seen],
                    (task.start.first, task.start.second) if task.has_start else None,
                )
        return rows
