# cython: boundscheck=False, wraparound=False, cdivision=True
"""Polls cumulative energy counters in files and perf events, without the GIL."""

from libc.stdint cimport int64_t
from libc.stdio cimport sscanf
from libc.stdlib cimport strtoll
from libcpp.string cimport string
from libcpp.vector cimport vector
from posix.fcntl cimport O_CLOEXEC, O_RDONLY, open as open_file
from posix.stat cimport fstat, struct_stat
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, nanosleep, timespec
from posix.unistd cimport close, pread, read, write

import os

cdef extern from "<poll.h>" nogil:
    enum:
        POLLIN
    struct pollfd:
        int fd
        short events, revents
    int ppoll(pollfd* descriptors, size_t count, const timespec* timeout, const void* signals)

cdef extern from "<sys/eventfd.h>" nogil:
    ctypedef unsigned long long eventfd_t
    int eventfd_read(int descriptor, eventfd_t* value)
    int eventfd_write(int descriptor, eventfd_t value)

cdef extern from "<mutex>" namespace "std" nogil:
    cppclass mutex:
        void lock()
        void unlock()

cdef enum:
    # While the machine sleeps, the time between fast polls doubles up to this many periods.
    MOST_DOZE_PERIODS = 16
    # How long the end waits for an update that is overdue.
    OVERDUE_NS = 250_000_000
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


cdef timespec _timespec(int64_t duration_ns) noexcept nogil:
    return timespec(duration_ns // SECOND_NS, duration_ns % SECOND_NS)


cdef bint _runs_alone(int load_file) noexcept nogil:
    """The fourth field of /proc/loadavg starts with the threads that run now, this one included."""
    cdef char text[128]
    cdef int running = 0
    cdef ssize_t length = pread(load_file, text, sizeof(text) - 1, 0) if load_file >= 0 else 0
    text[max(length, 0)] = 0
    sscanf(text, "%*s %*s %*s %d", &running)
    return running == 1


cdef int64_t _total_uj(Counter* counter) noexcept nogil:
    return <int64_t>(counter.total * counter.uj_per_unit)


cdef class Poller:
    cdef vector[Counter] _counters
    cdef vector[int64_t] _rows
    cdef mutex _lock
    cdef int _spool, _bell, _load_file
    cdef bint _fast, _stopping
    cdef int64_t _period_ns, _rest_ns, _read_ns
    cdef readonly int64_t resets, unread_ns, stalled_ns, longest_gap_ns
    cdef readonly bint has_moved, spool_failed

    def __cinit__(
        self, list counters, int64_t period_ns, int spool, int64_t rest_ns=0, load_path=""
    ):
        cdef Counter counter
        self._period_ns, self._rest_ns, self._spool = period_ns, max(rest_ns, period_ns), spool
        self._bell = self._load_file = -1
        self._bell = os.eventfd(0)
        self._load_file = open_file(os.fsencode(load_path), O_RDONLY | O_CLOEXEC)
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
        close(self._bell)
        close(self._load_file)
        for index in range(self._counters.size()):
            if not self._counters[index].path.empty():
                close(self._counters[index].descriptor)

    def read(self):
        cdef int64_t now = _now_ns()
        self._poll(now, now - self._read_ns)
        self._read_ns = now
        return [_total_uj(&self._counters[index]) for index in range(self._counters.size())]

    def mark(self, bint fast):
        with nogil:
            self._lock.lock()
            self._record()
            if fast and not self._fast:
                eventfd_write(self._bell, 1)
            self._fast = fast
            self._lock.unlock()

    def stop(self):
        with nogil:
            self._lock.lock()
            self._stopping = True
            self._lock.unlock()
            eventfd_write(self._bell, 1)

    def run(self):
        cdef int64_t step = self._period_ns, due = self._read_ns, wanted
        cdef int64_t longest_step = min(MOST_DOZE_PERIODS * self._period_ns, self._rest_ns)
        with nogil:
            self._lock.lock()
            while not self._stopping:
                if self._fast:
                    wanted = max(due + step, self._read_ns + self._period_ns // 2)
                else:
                    step, wanted = self._period_ns, self._read_ns + self._rest_ns
                if _now_ns() < wanted:
                    self._wait_until(wanted)
                    continue
                due = wanted
                self._record()
                if self._fast and _runs_alone(self._load_file):
                    step = min(2 * step, longest_step)
                else:
                    step = self._period_ns
            self._await_update()
            self._flush()
            self._lock.unlock()

    cdef void _wait_until(self, int64_t time_ns) noexcept nogil:
        """Give up the lock until then, or until the bell rings."""
        cdef pollfd bell = pollfd(self._bell, POLLIN, 0)
        cdef eventfd_t rings
        self._lock.unlock()
        cdef timespec left = _timespec(max(time_ns - _now_ns(), 0))
        if ppoll(&bell, 1, &left, NULL) > 0:
            eventfd_read(self._bell, &rings)
        self._lock.lock()

    cdef void _await_update(self) noexcept nogil:
        """The energy up to the last mark shows with the update after it."""
        cdef timespec pause = _timespec(self._period_ns // 4)
        cdef int64_t deadline = _now_ns() + 2 * self._period_ns + OVERDUE_NS
        while not self._record() and self._read_ns < deadline:
            nanosleep(&pause, NULL)

    cdef bint _record(self) noexcept nogil:
        """Poll, and return whether a counter had moved."""
        cdef int64_t now = _now_ns(), elapsed_ns = now - self._read_ns
        cdef bint changed = self._poll(now, elapsed_ns)
        if changed:
            # The counter was last updated within a period, and after the previous poll.
            self._append(now - min(elapsed_ns, self._period_ns) // 2)
        self._read_ns = now
        return changed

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
                    self.has_moved |= counter.always_moves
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
