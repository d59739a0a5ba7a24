# Part of events.pyx: empties perf's rings as they fill, from a thread that never waits for Python.

cdef extern from "<sys/epoll.h>" nogil:
    struct epoll_event:
        pass
    int epoll_wait(int poll, epoll_event* events, int most, int timeout)

cdef extern from "<mutex>" namespace "std" nogil:
    cppclass mutex:
        void lock()
        void unlock()

cdef enum:
    # If the decoder falls this far behind, the rings are left to overflow, which perf reports.
    MOST_PUMPED_BYTES = 256 << 20
    # Of the glimpses in looks.pxi. The overlap holds the registers that the last frame saved.
    GLIMPSE_BYTES = 256 << 10
    OVERLAP_BYTES = 256
    LATEST_GLIMPSE_NS = 1_000_000
    # After a stack has outgrown its copy, each sample is met as it comes for this long.
    ALERT_NS = 200_000_000

cdef struct PerfRing:
    perf_event_mmap_page* page
    uint64_t* words
    size_t count


cdef void _sleep(uint64_t duration_ns) noexcept nogil:
    cdef timespec duration = timespec(0, duration_ns)
    nanosleep(&duration, NULL)


cdef class Pump:
    cdef vector[PerfRing] _rings
    cdef mutex _lock
    cdef vector[Record] _records
    cdef unordered_map[uint32_t, usage_record] _switches
    cdef unordered_map[uint32_t, uint64_t] _watched
    cdef vector[uint64_t] _scratch
    cdef size_t _bytes, _copy_bytes
    cdef uint64_t _rest_ns, _alert_until_ns
    cdef bint _stopped

    def __cinit__(self, list rings, size_t page_bytes, size_t copy_bytes, uint64_t rest_ns):
        cdef unsigned char[::1] memory
        self._copy_bytes, self._rest_ns = copy_bytes, rest_ns
        for memory in rings:
            self._rings.push_back(
                PerfRing(
                    <perf_event_mmap_page*>&memory[0],
                    <uint64_t*>&memory[page_bytes],
                    (memory.shape[0] - page_bytes) // 8,
                )
            )

    def run(self, int poll):
        cdef epoll_event[64] events
        cdef bint stopped = False
        cdef size_t first
        with nogil:
            while not stopped:
                epoll_wait(poll, events, 64, -1)
                self._lock.lock()
                stopped, first = self._stopped, self._records.size()
                self._empty_rings()
                self._glimpse(first)
                self._lock.unlock()
                if not stopped and monotonic_ns() > self._alert_until_ns:
                    _sleep(self._rest_ns)

    cdef void _glimpse(self, size_t first) noexcept nogil:
        """Read beyond the new copies that may be cut, and again after as long as that took."""
        cdef vector[size_t] read
        cdef uint64_t delay_ns = 0, age_ns
        cdef size_t at
        cdef Copy copy
        for at in range(first, self._records.size()):
            if self._may_be_cut(&self._records[at], &copy):
                self._alert_until_ns = copy.record.time_ns + ALERT_NS
                age_ns = monotonic_ns() - copy.record.time_ns
                if age_ns < LATEST_GLIMPSE_NS:
                    self._read_beyond(&copy, &copy.record.glimpse, GLIMPSE_BYTES)
                    read.push_back(at)
                    delay_ns = max(delay_ns, age_ns)
        if not read.empty():
            _sleep(delay_ns)
        for at in read:
            _find_copy(&self._records[at], &copy)
            self._read_beyond(&copy, &copy.record.second_glimpse, 8 * copy.record.glimpse.size())

    cdef bint _may_be_cut(self, Record* record, Copy* copy) noexcept nogil:
        """Nothing lies above a main thread's stack. Of the others, only the decoder can tell."""
        if _header(record).type != PERF_RECORD_SAMPLE or not _find_copy(record, copy):
            return False
        cdef record_origin at = (<sample_record*>record.words.data()).origin
        return copy.size == self._copy_bytes and (at.tid == at.pid or self._watched.count(at.tid))

    cdef void _read_beyond(self, Copy* copy, vector[uint64_t]* words, size_t size) noexcept nogil:
        cdef uint32_t tid = (<sample_record*>copy.record.words.data()).origin.tid
        _fetch(&self._scratch, tid, copy.at.sp + copy.size - OVERLAP_BYTES, size)
        words[0] = self._scratch
        self._bytes += 8 * words.size()

    cdef void watch(self, unordered_map[uint32_t, uint64_t]* threads) noexcept:
        self._lock.lock()
        self._watched = threads[0]
        self._lock.unlock()

    def stop(self):
        self._lock.lock()
        self._stopped = True
        self._rings.clear()
        self._lock.unlock()

    cdef void take(self, vector[Record]* records, vector[usage_record]* switches) noexcept:
        self._lock.lock()
        self._bytes = 0
        self._empty_rings()
        self._bytes = 0
        records.swap(self._records)
        for entry in self._switches:
            switches.push_back(entry.second)
        self._switches.clear()
        self._lock.unlock()

    cdef void _empty_rings(self) noexcept nogil:
        cdef PerfRing ring
        cdef uint64_t head, tail
        for ring in self._rings:
            head, tail = load_acquire(&ring.page.data_head), ring.page.data_tail
            while tail < head and self._bytes < MOST_PUMPED_BYTES:
                tail += self._take_record(ring.words, ring.count, tail // 8) or 8
            store_release(&ring.page.data_tail, tail)

    cdef size_t _take_record(self, uint64_t* words, size_t count, uint64_t at) noexcept nogil:
        cdef perf_event_header header
        cdef usage_record* usage
        memcpy(&header, &words[at % count], sizeof(header))
        if header.type == PERF_RECORD_SWITCH:
            if header.misc & PERF_RECORD_MISC_SWITCH_OUT:
                usage = &self._switches[words[(at + 1) % count] >> 32]
                memcpy(&usage.origin, &words[(at + 1) % count], 8)  # the process and the thread
                if header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT:
                    usage.preemptions += 1
                else:
                    usage.wakeups += 1
            return header.size
        # A sample has room for the largest copy, and its last word says how much of that is used.
        cdef size_t size = header.size
        cdef size_t copy_at = sizeof(sample_record) + 8 * (<int>REGISTER_COUNT + 2)
        if header.type == PERF_RECORD_SAMPLE and size > copy_at:
            size = copy_at + min(words[(at + size // 8 - 1) % count], size - copy_at)
        _hold(&self._records, words, count, at, size)
        self._bytes += size
        return header.size
