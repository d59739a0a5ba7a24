# cython: boundscheck=False, wraparound=False, cdivision=True
"""Polls cumulative energy counters in files and perf events, without the GIL."""

from libc.stdint cimport int64_t
from libc.stdlib cimport strtoll
from libcpp.atomic cimport atomic
from libcpp.string cimport string
from libcpp.vector cimport vector
from posix.fcntl cimport O_CLOEXEC, O_RDONLY, open as open_file
from posix.stat cimport fstat, struct_stat
from posix.time cimport CLOCK_MONOTONIC, TIMER_ABSTIME, clock_gettime, clock_nanosleep, timespec
from posix.unistd cimport close, pread, read, write

import os

cdef enum:
    # How late a counter may be in showing energy that it has already seen.
    LATENESS_NS = 100_000_000
    BUFFER_WORDS = 8192
    SECOND_NS = 1_000_000_000

cdef struct Counter:
    string path  # empty for a perf event, whose descriptor is borrowed
    int descriptor
    bint always_moves
    double uj_per_unit
    int64_t wraps_at, most_watts, raw, changed_ns, total


cdef int64_t _now_ns() noexcept nogil:
    cdef timespec now
    clock_gettime(CLOCK_MONOTONIC, &now)
    return now.tv_sec * <int64_t>SECOND_NS + now.tv_nsec


cdef int64_t _read_raw(Counter* counter) noexcept nogil:
    cdef char text[32]
    cdef char* end
    cdef int64_t value
    cdef int64_t values[3]
    if counter.path.empty():
        return values[0] if read(counter.descriptor, values, sizeof(values)) > 0 else -1
    cdef ssize_t length = pread(counter.descriptor, text, sizeof(text) - 1, 0)
    if length <= 0:
        return -1
    text[length] = 0
    value = strtoll(text, &end, 10)
    return value if end != text else -1


cdef bint _must_reopen(Counter* counter, int64_t raw) noexcept nogil:
    cdef struct_stat status
    if counter.path.empty() or (raw >= 0 and raw != counter.raw):
        return False
    return raw < 0 or fstat(counter.descriptor, &status) != 0 or status.st_nlink == 0


cdef int64_t _total_uj(Counter* counter) noexcept nogil:
    return <int64_t>(counter.total * counter.uj_per_unit)


cdef class Poller:
    cdef vector[Counter] _counters
    cdef vector[int64_t] _rows
    cdef atomic[int] _stopping
    cdef int _spool
    cdef int64_t _period_ns, _read_ns
    cdef readonly int64_t resets, unread_ns, stalled_ns, longest_gap_ns
    cdef readonly bint spool_failed

    def __cinit__(self, list counters, int64_t period_ns, int spool):
        cdef Counter counter
        self._period_ns, self._spool = period_ns, spool
        self._stopping.store(0)
        self._read_ns = _now_ns()
        for source, wraps_at, uj_per_unit, most_watts, always_moves in counters:
            counter.path = b"" if isinstance(source, int) else os.fsencode(source)
            counter.descriptor = source if isinstance(source, int) else -1
            counter.wraps_at, counter.uj_per_unit = wraps_at, uj_per_unit
            counter.most_watts, counter.always_moves = most_watts, always_moves
            counter.raw, counter.changed_ns, counter.total = -1, self._read_ns, 0
            self._counters.push_back(counter)
        self._poll(self._read_ns, 0)
        self._append(_now_ns())

    def __dealloc__(self):
        for index in range(self._counters.size()):
            if not self._counters[index].path.empty():
                close(self._counters[index].descriptor)

    def read(self):
        cdef int64_t now = _now_ns()
        self._poll(now, now - self._read_ns)
        self._read_ns = now
        return [_total_uj(&self._counters[index]) for index in range(self._counters.size())]

    def stop(self):
        self._stopping.store(1)

    def run(self):
        cdef int64_t before = _now_ns(), due = before, now
        cdef timespec wake
        with nogil:
            while not self._stopping.load():
                due = max(due + self._period_ns, before + self._period_ns // 2)
                wake.tv_sec, wake.tv_nsec = due // SECOND_NS, due % SECOND_NS
                clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &wake, NULL)
                now = _now_ns()
                if self._poll(now, now - before):
                    # The counter was last updated within a period, and after the previous poll.
                    self._append(now - min(now - before, self._period_ns) // 2)
                before = now
            self._flush()

    cdef bint _poll(self, int64_t now, int64_t elapsed_ns) noexcept nogil:
        cdef bint changed = False, unread = False
        cdef int64_t raw, step, most_uj
        cdef Counter* counter
        cdef size_t index
        self.stalled_ns = 0
        self.longest_gap_ns = max(self.longest_gap_ns, elapsed_ns)
        for index in range(self._counters.size()):
            counter = &self._counters[index]
            raw = _read_raw(counter)
            if _must_reopen(counter, raw):
                close(counter.descriptor)
                counter.descriptor = open_file(counter.path.c_str(), O_RDONLY | O_CLOEXEC)
                raw = _read_raw(counter)
            unread |= raw < 0
            if raw < 0 or raw == counter.raw:
                if counter.always_moves:
                    self.stalled_ns = max(self.stalled_ns, now - counter.changed_ns)
                continue
            if counter.raw >= 0:
                step = raw - counter.raw + (counter.wraps_at if raw < counter.raw else 0)
                most_uj = (now - counter.changed_ns + LATENESS_NS) // 1000 * counter.most_watts
                if 0 <= step * counter.uj_per_unit <= most_uj:
                    counter.total += step
                    changed = True
                else:
                    self.resets += 1
            counter.raw, counter.changed_ns = raw, now
        if unread:
            self.unread_ns += elapsed_ns
        return changed

    cdef void _append(self, int64_t time_ns) noexcept nogil:
        cdef size_t index
        self._rows.push_back(time_ns)
        for index in range(self._counters.size()):
            self._rows.push_back(_total_uj(&self._counters[index]))
        if self._rows.size() >= BUFFER_WORDS:
            self._flush()

    cdef void _flush(self) noexcept nogil:
        cdef ssize_t size = self._rows.size() * sizeof(int64_t)
        if not self.spool_failed and write(self._spool, self._rows.data(), size) != size:
            self.spool_failed = True
        self._rows.clear()
