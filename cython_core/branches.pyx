# cython: boundscheck=False, wraparound=False, cdivision=True
"""Counts the straight runs of code between taken branches, for each thread and slice of time."""

from cpython.bytes cimport PyBytes_FromStringAndSize
from cython.operator cimport dereference, preincrement
from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint16_t, uint64_t
from libc.string cimport memchr, memcpy
from libcpp.algorithm cimport upper_bound
from libcpp.unordered_map cimport unordered_map
from libcpp.vector cimport vector

cdef extern from "branch_record.h":
    enum:
        FLAG_BRANCH, FLAG_ASYNCHRONOUS, FLAG_ABORT, FLAG_TRACE_BEGIN, FLAG_TRACE_END, FLAGS_KNOWN
    struct context:
        int64_t time_ns
        int32_t pid, tid
    struct branch_record:
        uint16_t flags
        int32_t cpu
        context context
        uint64_t source, target

cdef extern from *:
    """
    #if defined(__x86_64__)
    #define read_counter() __builtin_ia32_rdtsc()
    #else
    #define read_counter() 0
    #endif
    """
    uint64_t read_counter()

cdef enum:
    LONGEST_SLICE_NS = 1_000_000
    # A thread that is away for longer has slept, or tracing has paused.
    LONGEST_ABSENCE_NS = 100_000
    # A span's key is 48 bits of address, then its length and two flags.
    LONGEST_KEYED_BYTES = 1 << 14
    # No straight run is this long: a record between the two branches is missing.
    LONGEST_SPAN_BYTES = 1 << 24
    SYSCALL_BYTES = 2

cdef struct Slice:
    int64_t first_ns, last_ns, busy_ns
    int32_t pid, tid, cpu, number

cdef struct Count:
    int32_t slice, span
    int64_t times

cdef struct Thread:
    uint64_t start, stopped_at
    bint resumed
    int64_t time_ns, limit_ns
    Slice slice
    unordered_map[uint64_t, Count] spans
    vector[Count*] touched


def read_tsc():
    return read_counter()


cdef class Walker:
    cdef public bint paused
    cdef readonly int64_t time_ns
    cdef object _number_span
    cdef vector[int64_t] _edges_ns, _kinds
    cdef unordered_map[int32_t, Thread] _threads
    cdef context _context
    cdef Thread* _thread
    cdef int32_t _tid, _slice_count
    cdef vector[Slice] _slices
    cdef vector[Count] _counts

    def __cinit__(self, edges_ns, number_span):
        self._edges_ns, self._number_span = edges_ns, number_span
        self._edges_ns.push_back(INT64_MAX)
        self._kinds.resize(FLAGS_KNOWN + 1)

    def feed(self, const unsigned char[::1] data, read_line):
        cdef const char* start = <const char*>&data[0]
        cdef const char* at = start
        cdef const char* end = start + data.shape[0]
        cdef const char* newline
        cdef branch_record record
        while at < end:
            if at[0]:
                newline = <const char*>memchr(at, 10, end - at)
                if not newline:
                    break
                read_line(at[: newline - at])
                at = newline + 1
            elif <size_t>(end - at) >= sizeof(record):
                memcpy(&record, at, sizeof(record))
                if record.flags:
                    self._take(&record)
                else:
                    self._context = record.context
                at += sizeof(record)
            else:
                break
        return at[: end - at]

    def branch(self, flags, cpu, pid, tid, time_ns, source, target):
        cdef branch_record record
        self._context = context(time_ns, pid, tid)
        record.flags, record.cpu, record.source, record.target = flags, cpu, source, target
        self._take(&record)

    cdef int _take(self, branch_record* branch) except -1:
        if self.paused:
            return 0
        if not self._thread or self._context.tid != self._tid:
            self._tid = self._context.tid
            self._thread = &self._threads[self._tid]
        cdef Thread* thread = self._thread
        cdef int flags = branch.flags & FLAGS_KNOWN
        # Half the range leaves room for sums. A trace that gets so far is refused later.
        cdef int64_t now = max(min(self._context.time_ns, INT64_MAX // 2), thread.time_ns)
        # An interrupt names the instruction that it kept from running.
        cdef bint completed = not (
            flags & (FLAG_ASYNCHRONOUS | FLAG_ABORT) or flags == FLAG_BRANCH | FLAG_TRACE_END
        )
        cdef uint64_t length = branch.source - thread.start
        self._kinds[flags] += 1
        if thread.start and branch.source and length < LONGEST_SPAN_BYTES:
            if now >= thread.limit_ns:
                self._open(thread, branch, now)
            thread.slice.busy_ns += now - thread.time_ns
            thread.slice.last_ns = now
            self._count(thread, thread.start, length, completed, thread.resumed)
        elif now - thread.time_ns > LONGEST_ABSENCE_NS:
            thread.limit_ns = 0
        if thread.stopped_at and branch.target == thread.stopped_at + SYSCALL_BYTES:
            # Text without flags shows a system call as it shows an interrupt.
            if thread.touched.size():
                self._count(thread, thread.stopped_at, 0, True, True)
        thread.stopped_at = 0 if completed or branch.target else branch.source
        thread.start, thread.resumed = branch.target, not branch.source
        thread.time_ns = self.time_ns = now
        return 0

    cdef int _count(
        self, Thread* thread, uint64_t start, uint64_t length, bint completed, bint resumed
    ) except -1:
        cdef uint64_t key = start << 16 | length << 2 | completed << 1 | resumed
        cdef int32_t span
        if length >= LONGEST_KEYED_BYTES:
            # No code lies in the lowest pages, so these keys are free.
            span = self._number_span(thread.slice.pid, start, length, completed, resumed)
            key = span
        cdef Count* count = &thread.spans[key]
        if not count.times:
            if not count.span:
                span = self._number_span(thread.slice.pid, start, length, completed, resumed)
                count.span = span + 1
            thread.touched.push_back(count)
        count.times += 1
        return 0

    cdef void _open(self, Thread* thread, branch_record* branch, int64_t now):
        """A slice starts where the span that ends now began, and lasts until the meter's tick."""
        self._close(thread)
        thread.slice = Slice(thread.time_ns, now, 0, self._context.pid, self._tid, branch.cpu, 0)
        cdef int64_t* edges = self._edges_ns.data()
        cdef int64_t* last = edges + self._edges_ns.size() - 1
        cdef int64_t* edge = upper_bound(edges, last, now)
        thread.limit_ns = min(edge[0], thread.time_ns + LONGEST_SLICE_NS)

    cdef void _close(self, Thread* thread):
        cdef Count* count
        thread.limit_ns = 0
        if thread.touched.empty():
            return
        thread.slice.number = self._slice_count
        self._slices.push_back(thread.slice)
        for count in thread.touched:
            self._counts.push_back(Count(self._slice_count, count.span - 1, count.times))
            count.times = 0
        thread.touched.clear()
        self._slice_count += 1

    def lose_track(self, int32_t tid):
        for each in self._tids() if tid == -1 else [tid]:
            self._close(&self._threads[each])
            self._threads[each].start = self._threads[each].stopped_at = 0

    def forget_code(self, int32_t pid):
        cdef Thread* thread
        for tid in self._tids():
            thread = &self._threads[tid]
            if thread.slice.pid == pid:
                self._close(thread)
                thread.spans.clear()

    def retire(self, int32_t tid):
        self._close(&self._threads[tid])
        self._threads.erase(tid)
        self._thread = NULL

    cdef list _tids(self):
        cdef list tids = []
        cdef unordered_map[int32_t, Thread].iterator entry = self._threads.begin()
        while entry != self._threads.end():
            tids.append(dereference(entry).first)
            preincrement(entry)
        return tids

    def take(self):
        slices = PyBytes_FromStringAndSize(
            <char*>self._slices.data(), self._slices.size() * sizeof(Slice)
        )
        counts = PyBytes_FromStringAndSize(
            <char*>self._counts.data(), self._counts.size() * sizeof(Count)
        )
        self._slices.clear()
        self._counts.clear()
        return slices, counts

    def kinds(self):
        return {flags: count for flags, count in enumerate(self._kinds) if count}
