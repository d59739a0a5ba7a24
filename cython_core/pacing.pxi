# Part of events.pyx: weighs the timers' samples, and notices threads that keep step with the tick.
#
# The timers sample whichever thread is running at the kernel's tick. A fair weight is therefore the
# tick, and not the CPU time since the thread's last sample, which is small at the start of every
# burst. The thread's exact CPU time only corrects the weights once they have strayed from it.

cdef enum:
    # In ticks: how far the weights may stray uncorrected, and how far at most.
    SLACK_TICKS = 2
    MOST_OWED_TICKS = 8
    # A thread's wake-ups are tested this many at a time.
    WAKES_TESTED = 256
    FEWEST_WAKES = 24
    FEWEST_CYCLES = 16
    LONGEST_CYCLE_TICKS = 1000

cdef struct Pace:
    uint64_t cpu_ns, wakeups  # as last told
    int64_t owed_ns  # CPU time that no weight stands for
    bint has_slept  # since its last sample
    Sample last
    # Since the last test:
    uint64_t since_ns, used_ns, ticked_ns, sleeps
    vector[uint64_t] wakes_ns  # the first sample after each sleep


cdef class Pacing:
    cdef unordered_map[uint32_t, Pace] _threads
    cdef int64_t _tick_ns
    cdef bint counting
    cdef readonly int64_t in_step_ns, after_waking_ns, estimated_ns

    def __cinit__(self):
        self._tick_ns = round(time.clock_getres(CLOCK_MONOTONIC_COARSE) * 1e9)

    cdef bint continues(self, usage_record* usage):
        """Return whether a thread that starts is an old one, which has called exec."""
        found = self._threads.find(usage.origin.tid)
        return found != self._threads.end() and dereference(found).second.cpu_ns <= usage.cpu_ns

    cdef void start(self, usage_record* usage):
        cdef uint32_t tid = usage.origin.tid
        if self._threads.count(tid):
            self._test(&self._threads[tid], self._threads[tid].last.time_ns)
            self._threads.erase(tid)
        cdef Pace* pace = &self._threads[tid]
        pace.cpu_ns, pace.wakeups, pace.since_ns = usage.cpu_ns, usage.wakeups, usage.origin.time_ns

    cdef void tell(self, usage_record* usage):
        if not self._threads.count(usage.origin.tid):
            return
        cdef Pace* pace = &self._threads[usage.origin.tid]
        cdef uint64_t used_ns = usage.cpu_ns - pace.cpu_ns
        if used_ns < LONGEST_SAMPLE_SECONDS * 1e9:
            pace.owed_ns += used_ns
            pace.used_ns += used_ns
            self.estimated_ns -= used_ns * self.counting
        pace.has_slept = usage.wakeups > pace.wakeups
        pace.sleeps += usage.wakeups - pace.wakeups
        pace.cpu_ns, pace.wakeups = usage.cpu_ns, usage.wakeups

    cdef void weigh(self, Sample* sample):
        """Correct the weight of a sample from the timers, which is the ticks that it stands for."""
        cdef int64_t ticked_ns = sample.weight_ns or self._tick_ns, owed_ns, beyond_ns
        cdef Pace* pace
        sample.weight_ns = ticked_ns
        if self._threads.count(sample.tid):
            pace = &self._threads[sample.tid]
            owed_ns = pace.owed_ns - ticked_ns
            beyond_ns = max(llabs(owed_ns) - SLACK_TICKS * self._tick_ns, 0) // 4
            beyond_ns = max(beyond_ns, llabs(owed_ns) - MOST_OWED_TICKS * self._tick_ns)
            sample.weight_ns += beyond_ns if owed_ns > 0 else -min(beyond_ns, ticked_ns * 63 // 64)
            pace.owed_ns -= sample.weight_ns
            pace.ticked_ns += ticked_ns
            pace.last = sample[0]
            if pace.has_slept:
                pace.wakes_ns.push_back(sample.time_ns)
            if pace.wakes_ns.size() == WAKES_TESTED:
                self._test(pace, sample.time_ns)
        self.estimated_ns += sample.weight_ns * self.counting

    cdef bint end(self, record_origin at, Sample* rest):
        """Return whether the thread's last sample must be repeated, for the time it is owed."""
        if not self._threads.count(at.tid):
            return False
        cdef Pace* pace = &self._threads[at.tid]
        cdef bint is_owed = pace.last.weight_ns and pace.owed_ns > SLACK_TICKS * self._tick_ns
        self._test(pace, at.time_ns)
        if is_owed:
            rest[0] = pace.last
            rest.time_ns, rest.weight_ns = at.time_ns, pace.owed_ns
            self.estimated_ns += rest.weight_ns * self.counting
        self._threads.erase(at.tid)
        return is_owed

    cdef void test_all(self, uint64_t time_ns):
        entry = self._threads.begin()
        while entry != self._threads.end():
            self._test(&dereference(entry).second, dereference(entry).second.last.time_ns)
            dereference(entry).second.since_ns = time_ns
            preincrement(entry)

    cdef void _test(self, Pace* pace, uint64_t time_ns):
        # Within a longer burst the ticks are evenly spaced, so only one can be misplaced.
        cdef uint64_t after_waking_ns = min(pace.used_ns, pace.sleeps * self._tick_ns)
        if self.counting and time_ns > pace.since_ns:
            self.after_waking_ns += after_waking_ns
            if self._has_odd_count(pace, time_ns - pace.since_ns):
                self.in_step_ns += pace.used_ns
            elif self._has_cycle(&pace.wakes_ns):
                self.in_step_ns += after_waking_ns
        pace.since_ns = time_ns
        pace.used_ns = pace.ticked_ns = pace.sleeps = 0
        pace.wakes_ns.clear()

    cdef bint _has_odd_count(self, Pace* pace, double span_ns):
        """Return whether far more ticks met the thread than its CPU time explains, or far fewer."""
        cdef double expected = pace.used_ns / <double>self._tick_ns
        cdef double met = pace.ticked_ns / <double>self._tick_ns
        cdef double deviation = sqrt(max(expected * (1 - pace.used_ns / span_ns), 0.0))
        # The scheduler alone moves a few ticks between threads that never sleep.
        cdef double tolerance = 0.2 if pace.sleeps >= expected / 4 else 0.75
        return fabs(met - expected) > max(tolerance * max(met, expected), 4 * deviation + 8)

    cdef bint _has_cycle(self, vector[uint64_t]* times_ns):
        """Return whether the samples keep falling on the same ticks of some cycle."""
        if times_ns.size() < FEWEST_WAKES:
            return False
        cdef vector[uint64_t] ticks, counts
        cdef uint64_t cycle, tick, pairs
        for tick in dereference(times_ns):
            ticks.push_back((tick - times_ns.front() + self._tick_ns // 2) // self._tick_ns)
        cdef double span = ticks.back() + 1, by_chance = ticks.size() / span, repeats
        for cycle in range(2, <uint64_t>min(span / FEWEST_CYCLES, <double>LONGEST_CYCLE_TICKS) + 1):
            counts.assign(cycle, 0)
            pairs = 0
            for tick in ticks:
                pairs += counts[tick % cycle]
                counts[tick % cycle] += 1
            # Given one sample, the share of the other cycles that have one on the same tick.
            repeats = 2 * pairs / (ticks.size() * (span / cycle - 1))
            if by_chance < 0.75 and repeats > (1 + by_chance) / 2:
                return True
        return False
