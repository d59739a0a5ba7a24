# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""Decodes sample rings, and turns each address into a file and an offset while that is known."""

from cpython.bytes cimport PyBytes_FromStringAndSize
from cython.operator cimport dereference, predecrement, preincrement
from libc.errno cimport errno
from libc.math cimport fabs, sqrt
from libc.stdint cimport INT32_MAX, UINT64_MAX, int32_t, int64_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport llabs
from libc.string cimport memcpy, memset
from libcpp.algorithm cimport sort
from libcpp.map cimport map as ordered_map
from libcpp.unordered_map cimport unordered_map
from libcpp.unordered_set cimport unordered_set
from libcpp.utility cimport pair
from libcpp.vector cimport vector
from posix.time cimport clock_gettime, nanosleep, timespec
from posix.uio cimport iovec

from samples cimport Sample

import os
import time

cdef extern from "records.h" nogil:
    enum:
        GREENCC_RING_WORDS, GREENCC_REGION_BEGIN, GREENCC_REGION_END, SAMPLE_FIELDS
        GREENCC_USAGE, GREENCC_START_FUNCTION, GREENCC_OBSTACLE, GREENCC_STACK_PART
        USAGE_AT_START, USAGE_AT_END, OBSTACLES, AT_TICK
        STACK_FIELDS, LARGEST_COPY_BYTES, REGISTER_COUNT, AT_FP, AT_LINK, AT_SP, AT_IP
        PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, PERF_COUNT_SW_PAGE_FAULTS
        PERF_COUNT_SW_DUMMY, PERF_FLAG_FD_CLOEXEC
        PERF_RECORD_SAMPLE, PERF_RECORD_MMAP2, PERF_RECORD_COMM, PERF_RECORD_FORK
        PERF_RECORD_EXIT, PERF_RECORD_LOST, PERF_RECORD_READ, PERF_RECORD_SWITCH
        PERF_RECORD_MISC_SWITCH_OUT, PERF_RECORD_MISC_SWITCH_OUT_PREEMPT
        PERF_RECORD_MISC_CPUMODE_MASK, PERF_RECORD_MISC_USER, PERF_RECORD_MISC_COMM_EXEC
    const uint64_t STACK_REGISTERS
    struct perf_event_attr:
        uint32_t type, size, sample_stack_user, wakeup_watermark
        uint64_t config, sample_period, sample_type, sample_regs_user
        int disabled, inherit, exclude_kernel, exclude_hv, mmap, mmap2, comm, comm_exec, task
        int enable_on_exec, sample_id_all, use_clockid, clockid, watermark, context_switch
        int inherit_stat
    struct perf_event_mmap_page:
        uint64_t data_head, data_tail
    struct perf_event_header:
        uint32_t type
        uint16_t misc, size
    struct greencc_ring:
        uint64_t head, tail, lost, stalls, answered
        uint64_t* words
    struct record_origin:
        uint32_t pid, tid, cpu
        uint64_t time_ns
    struct sample_record:
        uint64_t ip, period_ns
        record_origin origin
    struct mapping_record:
        uint32_t pid, major, minor
        uint64_t address, size, offset, inode
    struct name_record:
        uint32_t pid, tid
    struct task_record:
        uint32_t pid, parent_pid, tid, parent_tid
    struct count_record:
        uint32_t pid, tid
        uint64_t count
    struct usage_record:
        uint64_t cpu_ns, wakeups, preemptions, page_faults, own_faults
        record_origin origin
    struct word_record:
        uint64_t word
        record_origin origin

cdef extern from * nogil:
    """
    #include <linux/futex.h>
    #include <sys/syscall.h>
    #include <sys/uio.h>
    #include <time.h>
    #include <unistd.h>
    #define load_acquire(place) __atomic_load_n(place, __ATOMIC_ACQUIRE)
    #define take_all(place) __atomic_exchange_n(place, 0, __ATOMIC_RELAXED)
    #define store_release(place, value) __atomic_store_n(place, value, __ATOMIC_RELEASE)
    """
    enum: SYS_futex, SYS_perf_event_open, FUTEX_WAKE, CLOCK_MONOTONIC, CLOCK_MONOTONIC_COARSE
    size_t strnlen(const char* text, size_t most)
    ssize_t process_vm_readv(int tid, iovec* into, long, iovec* source, long, long flags)
    long syscall(long number, ...)
    uint64_t load_acquire(uint64_t* place)
    uint64_t take_all(uint64_t* place)
    void store_release(uint64_t* place, uint64_t value)

cdef enum:
    # A writer that was killed in mid-record never finishes it. It is passed over after this many
    # drains.
    PATIENCE = 5
    LONGEST_SAMPLE_SECONDS = 60
    MOST_COPY_WORDS = 1 << 20

cdef uint64_t MOST_CREDIBLE_EVENTS = 2**40

KERNEL = -1
UNMAPPED = -2
LEFT_OUT = -4
GENERATED = "//anon"
# Memory that is no file's, as perf and as /proc/PID/maps name it.
_ANONYMOUS = (b"//anon", b"/anon_hugepage", b"/dev/zero", b"/memfd:", b"/SYSV", b"[anon", b"[heap")
RING_FILE_BYTES = sizeof(greencc_ring)
MOST_COPY_BYTES = LARGEST_COPY_BYTES

cdef struct Mapping:
    uint64_t end, offset
    int32_t file

ctypedef pair[int32_t, uint64_t] Place  # a file's number, and an offset in it

cdef struct Rule:
    int kind
    int64_t frame_size, return_offset, frame_pointer_offset
    int32_t site, function
    int32_t callee  # the function that it calls directly, or else a negative number

cdef struct Process:
    ordered_map[uint64_t, Mapping] mappings
    unordered_map[uint64_t, Rule*] rules  # by address, for as long as the mappings stay
    int other_threads

cdef struct Record:
    uint64_t time_ns
    vector[uint64_t] words
    # Two readings of the stack beyond a sample's copy, both made just after the sample.
    vector[uint64_t] glimpse, second_glimpse

cdef struct Registers:
    uint64_t ip, sp, fp, link

cdef struct Copy:
    Registers at
    uint64_t* words
    uint64_t size
    Record* record

cdef struct Parts:
    uint64_t time_ns, low
    vector[uint64_t] words

include "regions.pxi"
include "looks.pxi"
include "stacks.pxi"
include "pacing.pxi"
include "tasks.pxi"
include "pump.pxi"


cdef uint64_t monotonic_ns() noexcept nogil:
    cdef timespec now
    clock_gettime(CLOCK_MONOTONIC, &now)
    return <uint64_t>now.tv_sec * 1_000_000_000 + now.tv_nsec


def open_cpu_clock(
    int tid, int cpu, uint64_t period_ns, bint kernel, uint32_t copy_bytes=0, uint32_t wake_bytes=0
):
    cdef perf_event_attr attr = _software_event(PERF_COUNT_SW_CPU_CLOCK, tid, kernel)
    attr.sample_period = period_ns
    if copy_bytes:
        attr.sample_type |= STACK_FIELDS
        attr.sample_regs_user, attr.sample_stack_user = STACK_REGISTERS, copy_bytes
    attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = 1
    attr.context_switch = attr.watermark = wake_bytes > 0
    attr.wakeup_watermark = wake_bytes
    return _open_event(&attr, tid, cpu)


def open_page_faults(int cpu, bint kernel, uint32_t wake_bytes):
    cdef perf_event_attr attr = _software_event(PERF_COUNT_SW_PAGE_FAULTS, 0, kernel)
    attr.inherit_stat = attr.watermark = 1
    attr.wakeup_watermark = wake_bytes
    return _open_event(&attr, 0, cpu)


def open_uninherited():
    cdef perf_event_attr attr = _software_event(PERF_COUNT_SW_DUMMY, 0, False)
    attr.inherit = 0
    return _open_event(&attr, 0, -1)


cdef perf_event_attr _software_event(uint64_t config, int tid, bint kernel):
    cdef perf_event_attr attr
    memset(&attr, 0, sizeof(attr))
    attr.type = PERF_TYPE_SOFTWARE
    attr.size = sizeof(attr)
    attr.config = config
    attr.sample_type = SAMPLE_FIELDS
    attr.disabled = attr.enable_on_exec = not tid
    attr.inherit = attr.exclude_hv = attr.sample_id_all = attr.use_clockid = 1
    attr.exclude_kernel = not kernel
    attr.clockid = CLOCK_MONOTONIC
    return attr


cdef int _open_event(perf_event_attr* attr, int tid, int cpu) except -1:
    descriptor = syscall(SYS_perf_event_open, attr, tid, cpu, -1, <long>PERF_FLAG_FD_CLOEXEC)
    if descriptor < 0:
        raise OSError(errno, os.strerror(errno))
    return descriptor


def answer_request(unsigned char[::1] memory):
    store_release(&_ring(memory).answered, _ring(memory).answered + 1)
    syscall(SYS_futex, &_ring(memory).answered, FUTEX_WAKE, INT32_MAX)


cdef greencc_ring* _ring(unsigned char[::1] memory) except NULL:
    if <size_t>memory.shape[0] < sizeof(greencc_ring):
        raise ValueError("the ring is too small")
    return <greencc_ring*>&memory[0]


cdef void _hold(
    vector[Record]* records, uint64_t* words, size_t count, uint64_t at, size_t size
) noexcept nogil:
    """Copy a record out of a ring of `count` words."""
    if size < sizeof(perf_event_header) + sizeof(record_origin):
        return
    cdef size_t first = at % count, head = min(size // 8, count - first)
    records.resize(records.size() + 1)
    cdef vector[uint64_t]* copy = &records.back().words
    copy.reserve(size // 8)
    copy.insert(copy.end(), words + first, words + first + head)
    copy.insert(copy.end(), words, words + size // 8 - head)
    # The size in the copy must be that of the copy, even if the record has changed meanwhile.
    copy.data()[0] = copy.data()[0] << 16 >> 16 | size // 8 * 8 << 48
    # A sample has its period after its time; any other record ends with its CPU.
    cdef int kind = <uint32_t>copy.data()[0]
    cdef bint is_sample = kind == PERF_RECORD_SAMPLE or kind == GREENCC_STACK_PART
    records.back().time_ns = copy.data()[3 if is_sample else copy.size() - 2]


cdef inline perf_event_header _header(Record* record) noexcept nogil:
    return (<perf_event_header*>record.words.data())[0]


cdef bint _find_copy(Record* record, Copy* copy) noexcept nogil:
    """Return whether a sample has registers and a copy of its stack."""
    cdef size_t first = sizeof(sample_record) // 8 + <int>REGISTER_COUNT + 2
    cdef uint64_t* saved = record.words.data() + sizeof(sample_record) // 8 + 1
    if record.words.size() < first or not record.words[sizeof(sample_record) // 8]:
        return False
    copy.at.ip, copy.at.sp = saved[<int>AT_IP], saved[<int>AT_SP]
    copy.at.fp, copy.at.link = saved[<int>AT_FP], saved[<int>AT_LINK]
    copy.record = record
    copy.words, copy.size = record.words.data() + first, (record.words.size() - first) * 8
    return True


cdef class Decoder:
    cdef readonly list files, mappers
    cdef readonly dict names
    cdef readonly uint64_t lost
    cdef dict _file_numbers
    cdef unordered_map[uint32_t, Process] _processes
    cdef vector[Record] _waiting  # to be put in order
    cdef unordered_map[uint32_t, Parts] _parts  # of the stack of each thread's next sample
    cdef vector[Sample] _samples
    cdef uint64_t _next_look_ns
    cdef readonly Regions regions
    cdef readonly CallTree calls
    cdef readonly Tasks tasks
    cdef readonly Pacing pacing
    cdef readonly set obstacles

    def __cinit__(self, find_rule=None):
        self.files, self.mappers, self.names, self._file_numbers = [], [], {}, {}
        self.calls = CallTree(self.files, find_rule) if find_rule else None
        self.regions, self.tasks, self.pacing, self.obstacles = Regions(), Tasks(), Pacing(), set()

    def switch(self, bint counting, uint64_t time_ns):
        self.regions.switch(counting, time_ns)
        self.pacing.test_all(time_ns)
        self.tasks.counting = self.pacing.counting = counting

    def clear(self):
        self.regions.clear()
        self.tasks.clear()
        self.pacing.in_step_ns = self.pacing.after_waking_ns = self.pacing.estimated_ns = 0

    def add_mapping(self, uint32_t pid, uint64_t address, uint64_t end, offset, file):
        cdef mapping_record record
        record.pid, record.address, record.size = pid, address, end - address
        path, record.inode, device = file
        record.offset, record.major, record.minor = offset, os.major(device), os.minor(device)
        self._map(&self._processes[pid], &record, os.fsencode(path))

    def add_thread(self, uint32_t pid, uint32_t tid, str name):
        self._processes[pid].other_threads += tid != pid
        self.names[tid] = name
        self.tasks.begin(pid, tid, False, False)

    def drain_pump(self, Pump pump):
        cdef vector[Record] records
        cdef vector[usage_record] switches
        cdef size_t at
        pump.take(&records, &switches)
        if self.calls is not None:
            pump.watch(&self.calls._looks.starved_ns)
        for at in range(records.size()):
            self._keep(&records[at])
        for at in range(switches.size()):
            self.tasks.add_switches(&switches[at])

    def drain_ring(self, unsigned char[::1] memory, bint last):
        cdef greencc_ring* ring = _ring(memory)
        cdef uint64_t count = GREENCC_RING_WORDS, tail = ring.tail, first, size, at
        # The program can write anything anywhere here, so no sum may be trusted not to wrap.
        cdef int64_t left = min(<int64_t>(load_acquire(&ring.head) - tail), <int64_t>count)
        while left > 0:
            first = load_acquire(&ring.words[tail % count])
            size = (first >> 48) // 8 or 1
            if <uint32_t>first:
                ring.stalls = 0
                _hold(&self._waiting, ring.words, count, tail, size * 8)
            elif ring.stalls < PATIENCE and not last:
                ring.stalls += 1
                break
            for at in range(size):
                ring.words[(tail + at) % count] = 0
            tail += size
            left -= size
        store_release(&ring.tail, tail)
        self.lost += take_all(&ring.lost)

    cdef void _keep(self, Record* record):
        self._waiting.resize(self._waiting.size() + 1)
        self._waiting.back().time_ns = record.time_ns
        self._waiting.back().words.swap(record.words)
        self._waiting.back().glimpse.swap(record.glimpse)
        self._waiting.back().second_glimpse.swap(record.second_glimpse)

    def take_samples(self, uint64_t before_ns, bint is_live=False):
        cdef vector[Record] records
        cdef vector[pair[uint64_t, size_t]] order
        cdef size_t at
        records.swap(self._waiting)
        for at in range(records.size()):
            order.push_back(pair[uint64_t, size_t](records[at].time_ns, at))
        sort(order.begin(), order.end())
        for at in range(order.size()):
            self._keep(&records[order[at].second])
        if is_live and self.calls is not None:
            self._look_at_threads()

        records.clear()
        records.swap(self._waiting)
        self._samples.clear()
        for at in range(records.size()):
            if records[at].time_ns < before_ns:
                self._apply(&records[at])
            else:
                self._keep(&records[at])
        if self.calls is not None:
            self.calls._looks.forget_before(before_ns)
        return PyBytes_FromStringAndSize(
            <char*>self._samples.data(), self._samples.size() * sizeof(Sample)
        )

    cdef int _look_at_threads(self) except -1:
        """Look at those whose newest samples lack callers, for at most a quarter of the time."""
        cdef uint64_t began_ns = monotonic_ns(), key
        cdef ordered_map[uint64_t, vector[Copy]] newest
        cdef unordered_set[uint32_t] with_parts
        cdef unordered_map[uint32_t, Process] ahead  # with the mappings that are still waiting
        cdef vector[Copy]* copies
        cdef Record* record
        cdef Copy copy
        cdef uint32_t pid
        cdef size_t at
        self.calls._looks.map_untouched_pages()
        if began_ns < self._next_look_ns:
            return 0
        for at in range(self._waiting.size()):
            record = &self._waiting[at]
            header, pid = _header(record), <uint32_t>record.words[1]
            if header.type == PERF_RECORD_MMAP2 and header.size > sizeof(mapping_record):
                if not ahead.count(pid):
                    ahead[pid].mappings = self._processes[pid].mappings
                self._apply_mapping(&ahead[pid], record)
            elif header.type == GREENCC_STACK_PART:
                with_parts.insert(record.words[2] >> 32)
                self.calls._looks.last_starved_ns = began_ns  # the ring needs emptying sooner too
            elif header.type == PERF_RECORD_SAMPLE and _find_copy(record, &copy):
                copies = &newest[record.words[2]]  # by its process and thread
                copies.insert(copies.begin(), copy)
                copies.resize(min(copies.size(), <size_t>STARVED_IN_A_ROW))
                if with_parts.erase(record.words[2] >> 32):  # so it is whole
                    copies.clear()
                    self.calls._looks.note_fed(record.words[2] >> 32)
                    self.calls._looks.note_return(record.words[2] >> 32)
        for entry in newest:
            key, pid = entry.first, <uint32_t>entry.first
            if not entry.second.empty():
                process = &ahead[pid] if ahead.count(pid) else &self._processes[pid]
                self.calls.look_at(process, key >> 32, &newest[key])
        self._next_look_ns = began_ns + 4 * (monotonic_ns() - began_ns)
        return 0

    cdef int _apply(self, Record* held) except -1:
        cdef perf_event_header header = _header(held)
        cdef char* record = <char*>held.words.data()
        cdef uint64_t time_ns = held.time_ns
        cdef word_record* word = <word_record*>record
        cdef name_record* name = <name_record*>record
        cdef task_record* task = <task_record*>record
        if header.type == PERF_RECORD_SAMPLE and header.size >= sizeof(sample_record):
            if (<sample_record*>record).period_ns < LONGEST_SAMPLE_SECONDS * 1e9:
                self._add_sample(held)
            else:
                self.lost += 1
        elif header.type == PERF_RECORD_MMAP2 and header.size > sizeof(mapping_record):
            self._apply_mapping(&self._processes[name.pid], held)
        elif header.type == GREENCC_STACK_PART and header.size >= sizeof(sample_record):
            self._add_part(held)
        elif header.type == GREENCC_USAGE and header.size == sizeof(usage_record):
            self._add_usage(header.misc, <usage_record*>record)
        elif header.type == GREENCC_START_FUNCTION and header.size == sizeof(word_record):
            start = _place_of(&self._processes[word.origin.pid], word.word)
            self.tasks.tell_start(word.origin, start)
        elif header.type == GREENCC_OBSTACLE and word.word < OBSTACLES:
            self.obstacles.add(word.word)
        elif header.type == PERF_RECORD_READ:
            self.tasks.add_faults_at_exit(<count_record*>record)
        elif header.type == GREENCC_REGION_BEGIN:
            self.regions.begin(name.tid, _text(record, sizeof(name_record), header.size), time_ns)
        elif header.type == GREENCC_REGION_END:
            self.regions.end(name.tid, time_ns)
        elif header.type == PERF_RECORD_COMM:
            if header.misc & PERF_RECORD_MISC_COMM_EXEC:
                self.regions.forget(name.tid, time_ns)
                self._processes.erase(name.pid)
                self.tasks.begin(name.pid, name.tid, False, False)
            text = _text(record, sizeof(name_record), header.size)
            self.names[name.tid] = text.decode("utf-8", "replace")
        elif header.type == PERF_RECORD_FORK:
            if task.pid == task.parent_pid:
                self._processes[task.pid].other_threads += 1
            else:
                self._processes[task.pid].mappings = self._processes[task.parent_pid].mappings
                self._processes[task.pid].rules.clear()
                self._processes[task.pid].other_threads = 0
            self.tasks.begin(task.pid, task.tid, True, True)
            if task.parent_tid in self.names:
                self.names[task.tid] = self.names[task.parent_tid]
        elif header.type == PERF_RECORD_EXIT:
            self.regions.forget(task.tid, time_ns)
            self.tasks.end(task.tid)
            self._processes[task.pid].other_threads -= 1
            if self._processes[task.pid].other_threads < 0:
                self._processes.erase(task.pid)
        elif header.type == PERF_RECORD_LOST:
            self.lost += (<uint64_t*>record)[2]
        return 0

    cdef int _apply_mapping(self, Process* process, Record* held) except -1:
        cdef char* record = <char*>held.words.data()
        path = _text(record, sizeof(mapping_record), _header(held).size)
        return self._map(process, <mapping_record*>record, path)

    cdef int _map(self, Process* process, mapping_record* record, bytes path) except -1:
        cdef ordered_map[uint64_t, Mapping]* mappings = &process.mappings
        cdef uint64_t end = record.address + record.size
        cdef Mapping rest
        # The kernel's device numbers have 12 bits and 20.
        device = os.makedev(record.major & 0xFFF, record.minor & 0xFFFFF)
        file = (os.fsdecode(path), record.inode, device)
        if not path or path.startswith(_ANONYMOUS):
            file, record.offset = (GENERATED, record.pid, 0), record.address
        if file not in self._file_numbers:
            self._file_numbers[file] = len(self.files)
            self.files.append(file)
            self.mappers.append(record.pid)
        if not process.rules.empty():
            process.rules.clear()
        # Keep what an older mapping has past this one's end; forget those that start inside it.
        older = mappings.lower_bound(end)
        if older != mappings.begin() and dereference(predecrement(older)).second.end > end:
            rest = dereference(older).second
            rest.offset += end - dereference(older).first
            dereference(mappings)[end] = rest
        older = mappings.lower_bound(record.address)
        while older != mappings.end() and dereference(older).first < end:
            older = mappings.erase(older)
        dereference(mappings)[record.address] = Mapping(end, record.offset, self._file_numbers[file])
        return 0

    cdef void _add_usage(self, int moment, usage_record* usage):
        cdef record_origin at = usage.origin
        cdef Sample rest
        if moment == USAGE_AT_START:
            self.tasks.begin(at.pid, at.tid, not self.pacing.continues(usage), False)
            self.pacing.start(usage)
        self.tasks.tell_totals(at.pid, at.tid, usage.wakeups, usage.preemptions, usage.page_faults)
        self.tasks.excuse_faults(at, usage.own_faults)
        self.pacing.tell(usage)
        if moment == USAGE_AT_END:
            self.tasks.end(at.tid)
            if self.pacing.end(at, &rest):
                self._samples.push_back(rest)

    cdef void _add_part(self, Record* held):
        cdef sample_record* record = <sample_record*>held.words.data()
        cdef Parts* parts = &self._parts[record.origin.tid]
        if parts.time_ns != held.time_ns:
            parts.time_ns, parts.low = held.time_ns, record.ip
            parts.words.clear()
        if record.ip == parts.low + 8 * parts.words.size() and parts.words.size() < MOST_COPY_WORDS:
            parts.words.insert(
                parts.words.end(), held.words.begin() + sizeof(sample_record) // 8, held.words.end()
            )

    cdef int _add_sample(self, Record* held) except -1:
        cdef sample_record* record = <sample_record*>held.words.data()
        cdef record_origin at = record.origin
        cdef Process* process = &self._processes[at.pid]
        cdef int mode = _header(held).misc & PERF_RECORD_MISC_CPUMODE_MASK
        cdef Place place = Place(KERNEL, record.ip)
        if mode == PERF_RECORD_MISC_USER:
            place = _place_of(process, record.ip)
        cdef Sample sample = Sample(
            at.time_ns, record.period_ns, place.second, place.first, at.pid, at.tid, at.cpu, 0, -1
        )
        sample.region = self.regions.current(at.pid, at.tid)

        cdef Copy copy
        cdef Parts* parts = &self._parts[at.tid] if self._parts.count(at.tid) else NULL
        if self.calls is not None and _find_copy(held, &copy):
            if parts and parts.time_ns == at.time_ns and parts.low == copy.at.sp + copy.size:
                parts.words.insert(parts.words.begin(), copy.words, copy.words + copy.size // 8)
                copy.words, copy.size = parts.words.data(), 8 * parts.words.size()
            sample.stack = self.calls.add(process, at, place, &copy)
        self._parts.erase(at.tid)
        if _header(held).misc & <int>AT_TICK:
            self.pacing.weigh(&sample)
        self.tasks.add_sample(&sample)
        self._samples.push_back(sample)
        return 0


cdef bytes _text(char* record, size_t start, size_t end):
    return record[start : start + strnlen(record + start, end - start)]


include "replay.pxi"
