# cython: boundscheck=False, wraparound=False, cdivision=True
"""Decodes sample rings, and turns each address into a file and an offset while that is known."""

from cpython.bytes cimport PyBytes_FromStringAndSize
from cython.operator cimport dereference, predecrement
from libc.errno cimport errno
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset
from libcpp.algorithm cimport sort
from libcpp.map cimport map as ordered_map
from libcpp.unordered_map cimport unordered_map
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from samples cimport Sample

import os

cdef extern from "records.h":
    enum:
        GREENCC_RING_WORDS, GREENCC_REGION_BEGIN, GREENCC_REGION_END, SAMPLE_FIELDS
        STACK_FIELDS, STACK_BYTES, REGISTER_COUNT, AT_FP, AT_LINK, AT_SP, AT_IP
        PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, PERF_FLAG_FD_CLOEXEC
        PERF_RECORD_SAMPLE, PERF_RECORD_MMAP2, PERF_RECORD_COMM, PERF_RECORD_FORK
        PERF_RECORD_EXIT, PERF_RECORD_LOST
        PERF_RECORD_MISC_CPUMODE_MASK, PERF_RECORD_MISC_USER, PERF_RECORD_MISC_COMM_EXEC
    const uint64_t STACK_REGISTERS
    struct perf_event_attr:
        uint32_t type, size, sample_stack_user
        uint64_t config, sample_period, sample_type, sample_regs_user
        int disabled, inherit, exclude_kernel, exclude_hv, mmap, mmap2, comm, comm_exec, task
        int enable_on_exec, sample_id_all, use_clockid, clockid
    struct perf_event_mmap_page:
        uint64_t data_head, data_tail
    struct perf_event_header:
        uint32_t type
        uint16_t misc, size
    struct greencc_ring:
        uint64_t head, tail, lost, stalls, period_ns, answered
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

cdef extern from *:
    """
    #include <linux/futex.h>
    #include <sys/syscall.h>
    #include <time.h>
    #include <unistd.h>
    #define load_acquire(place) __atomic_load_n(place, __ATOMIC_ACQUIRE)
    #define take_all(place) __atomic_exchange_n(place, 0, __ATOMIC_RELAXED)
    #define store_release(place, value) __atomic_store_n(place, value, __ATOMIC_RELEASE)
    """
    enum: SYS_futex, SYS_perf_event_open, FUTEX_WAKE, CLOCK_MONOTONIC
    size_t strnlen(const char* text, size_t most)
    long syscall(long number, ...)
    uint64_t load_acquire(uint64_t* place)
    uint64_t take_all(uint64_t* place)
    void store_release(uint64_t* place, uint64_t value)

cdef enum:
    # A writer that was killed in mid-record never finishes it. It is passed over after this many
    # drains.
    PATIENCE = 5
    LONGEST_SAMPLE_SECONDS = 60

KERNEL = -1
UNMAPPED = -2
GENERATED = "//anon"
# Memory that is no file's, as perf and as /proc/PID/maps name it.
_ANONYMOUS = (b"//anon", b"/anon_hugepage", b"/dev/zero", b"/memfd:", b"/SYSV", b"[anon", b"[heap")
RING_FILE_BYTES = sizeof(greencc_ring)

cdef struct Mapping:
    uint64_t end, offset
    int32_t file

cdef struct Process:
    ordered_map[uint64_t, Mapping] mappings
    int other_threads

include "regions.pxi"
include "stacks.pxi"


def open_cpu_clock(int tid, int cpu, uint64_t period_ns, bint kernel, bint stacks):
    cdef perf_event_attr attr
    memset(&attr, 0, sizeof(attr))
    attr.type = PERF_TYPE_SOFTWARE
    attr.size = sizeof(attr)
    attr.config = PERF_COUNT_SW_CPU_CLOCK
    attr.sample_period = period_ns
    attr.sample_type = SAMPLE_FIELDS
    if stacks:
        attr.sample_type |= STACK_FIELDS
        attr.sample_regs_user, attr.sample_stack_user = STACK_REGISTERS, STACK_BYTES
    attr.disabled = attr.enable_on_exec = not tid
    attr.inherit = attr.exclude_hv = 1
    attr.exclude_kernel = not kernel
    attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = attr.sample_id_all = 1
    attr.use_clockid = 1
    attr.clockid = CLOCK_MONOTONIC
    descriptor = syscall(SYS_perf_event_open, &attr, tid, cpu, -1, <long>PERF_FLAG_FD_CLOEXEC)
    if descriptor < 0:
        raise OSError(errno, os.strerror(errno))
    return descriptor


def set_period(unsigned char[::1] memory, uint64_t period_ns):
    _ring(memory).period_ns = period_ns


def answer_request(unsigned char[::1] memory):
    store_release(&_ring(memory).answered, _ring(memory).answered + 1)
    syscall(SYS_futex, &_ring(memory).answered, FUTEX_WAKE, INT32_MAX)


cdef greencc_ring* _ring(unsigned char[::1] memory) except NULL:
    if <size_t>memory.shape[0] < sizeof(greencc_ring):
        raise ValueError("the ring is too small")
    return <greencc_ring*>&memory[0]


cdef class Decoder:
    cdef readonly list files, mappers
    cdef readonly dict names
    cdef readonly uint64_t lost
    cdef dict _file_numbers
    cdef unordered_map[uint32_t, Process] _processes
    # Records that wait to be put in order: their words, and (time, first word) for each.
    cdef vector[uint64_t] _words
    cdef vector[pair[uint64_t, size_t]] _waiting
    cdef vector[Sample] _samples
    cdef readonly Regions regions
    cdef readonly CallTree calls

    def __cinit__(self, find_rule=None):
        self.files, self.mappers, self.names, self._file_numbers = [], [], {}, {}
        self.calls = CallTree(self.files, find_rule) if find_rule else None
        self.regions = Regions()

    def add_mapping(self, uint32_t pid, uint64_t address, uint64_t end, offset, file):
        cdef mapping_record record
        record.pid, record.address, record.size = pid, address, end - address
        path, record.inode, device = file
        record.offset, record.major, record.minor = offset, os.major(device), os.minor(device)
        self._map(&record, os.fsencode(path))

    def add_thread(self, uint32_t pid, uint32_t tid, str name):
        self._processes[pid].other_threads += tid != pid
        self.names[tid] = name

    def drain_perf(self, unsigned char[::1] memory, size_t page_bytes):
        cdef perf_event_mmap_page* page = <perf_event_mmap_page*>&memory[0]
        cdef uint64_t* words = <uint64_t*>&memory[page_bytes]
        cdef size_t count = (memory.shape[0] - page_bytes) // 8
        cdef uint64_t head = load_acquire(&page.data_head), tail = page.data_tail, size
        while tail < head:
            size = words[tail // 8 % count] >> 48
            self._hold(words, count, tail, size)
            tail += size or 8
        store_release(&page.data_tail, tail)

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
                self._hold(ring.words, count, tail * 8, size * 8)
            elif ring.stalls < PATIENCE and not last:
                ring.stalls += 1
                break
            for at in range(size):
                ring.words[(tail + at) % count] = 0
            tail += size
            left -= size
        store_release(&ring.tail, tail)
        self.lost += take_all(&ring.lost)

    cdef void _hold(self, uint64_t* words, size_t count, uint64_t at, uint64_t size):
        cdef size_t start = self._words.size(), first = at // 8 % count, head = size // 8
        if size < sizeof(perf_event_header) + sizeof(record_origin):
            return
        head = min(head, count - first)
        self._words.insert(self._words.end(), words + first, words + first + head)
        self._words.insert(self._words.end(), words, words + size // 8 - head)
        # The size in the copy must be that of the copy, even if the record has changed meanwhile.
        self._words[start] = self._words[start] << 16 >> 16 | size // 8 * 8 << 48
        # A sample has its period after its time; any other record ends with its CPU.
        cdef bint sample = <uint32_t>self._words[start] == <uint32_t>PERF_RECORD_SAMPLE
        cdef size_t time = start + 3 if sample else self._words.size() - 2
        self._waiting.push_back(pair[uint64_t, size_t](self._words[time], start))

    def take_samples(self, uint64_t before_ns):
        cdef vector[uint64_t] words
        cdef vector[pair[uint64_t, size_t]] waiting
        cdef pair[uint64_t, size_t] record
        cdef perf_event_header header
        words.swap(self._words)
        waiting.swap(self._waiting)
        sort(waiting.begin(), waiting.end())
        self._samples.clear()
        for record in waiting:
            memcpy(&header, &words[record.second], sizeof(header))
            if record.first < before_ns:
                self._apply(header, <char*>&words[record.second], record.first)
            else:
                self._hold(words.data(), words.size(), record.second * 8, header.size)
        return PyBytes_FromStringAndSize(
            <char*>self._samples.data(), self._samples.size() * sizeof(Sample)
        )

    cdef int _apply(self, perf_event_header header, char* record, uint64_t time_ns) except -1:
        cdef name_record* name = <name_record*>record
        cdef task_record* task = <task_record*>record
        if header.type == PERF_RECORD_SAMPLE and header.size >= sizeof(sample_record):
            if (<sample_record*>record).period_ns < LONGEST_SAMPLE_SECONDS * 1e9:
                self._add_sample(header, <sample_record*>record)
            else:
                self.lost += 1
        elif header.type == PERF_RECORD_MMAP2 and header.size > sizeof(mapping_record):
            self._map(<mapping_record*>record, _text(record, sizeof(mapping_record), header.size))
        elif header.type == GREENCC_REGION_BEGIN:
            self.regions.begin(name.tid, _text(record, sizeof(name_record), header.size), time_ns)
        elif header.type == GREENCC_REGION_END:
            self.regions.end(name.tid, time_ns)
        elif header.type == PERF_RECORD_COMM:
            if header.misc & PERF_RECORD_MISC_COMM_EXEC:
                self.regions.forget(name.tid, time_ns)
                self._processes.erase(name.pid)
            text = _text(record, sizeof(name_record), header.size)
            self.names[name.tid] = text.decode("utf-8", "replace")
        elif header.type == PERF_RECORD_FORK:
            if task.pid == task.parent_pid:
                self._processes[task.pid].other_threads += 1
            else:
                self._processes[task.pid].mappings = self._processes[task.parent_pid].mappings
                self._processes[task.pid].other_threads = 0
            if task.parent_tid in self.names:
                self.names[task.tid] = self.names[task.parent_tid]
        elif header.type == PERF_RECORD_EXIT:
            self.regions.forget(task.tid, time_ns)
            self._processes[task.pid].other_threads -= 1
            if self._processes[task.pid].other_threads < 0:
                self._processes.erase(task.pid)
        elif header.type == PERF_RECORD_LOST:
            self.lost += (<uint64_t*>record)[2]
        return 0

    cdef int _map(self, mapping_record* record, bytes path) except -1:
        cdef ordered_map[uint64_t, Mapping]* mappings = &self._processes[record.pid].mappings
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

    cdef int _add_sample(self, perf_event_header header, sample_record* record) except -1:
        cdef record_origin at = record.origin
        cdef Process* process = &self._processes[at.pid]
        cdef bint in_user = header.misc & PERF_RECORD_MISC_CPUMODE_MASK == PERF_RECORD_MISC_USER
        cdef Place place = _place_of(process, record.ip) if in_user else Place(KERNEL, 0)
        cdef Sample sample = Sample(
            at.time_ns, record.period_ns, place.second, place.first, at.pid, at.tid, at.cpu, 0, -1
        )
        sample.region = self.regions.current(at.pid, at.tid)

        cdef uint64_t* extra = <uint64_t*>(record + 1)
        cdef uint64_t* saved = extra + 1
        cdef uint64_t* stack = saved + <int>REGISTER_COUNT + 1
        cdef int64_t room = <char*>record + header.size - <char*>stack
        cdef uint64_t valid = 0
        if self.calls is not None and room >= 0 and extra[0]:
            valid = min(saved[<int>REGISTER_COUNT], <uint64_t>room)
            if valid < <uint64_t>room:
                valid = min(valid, stack[valid // 8])
            sample.stack = self.calls.add(
                process,
                place,
                Registers(saved[<int>AT_IP], saved[<int>AT_SP], saved[<int>AT_FP], saved[<int>AT_LINK]),
                stack,
                valid,
            )
        self._samples.push_back(sample)
        return 0


cdef bytes _text(char* record, size_t start, size_t end):
    return record[start : start + strnlen(record + start, end - start)]


include "replay.pxi"
