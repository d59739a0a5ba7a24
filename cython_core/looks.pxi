# Part of events.pyx: reads the parts of running threads' stacks that their samples lack.
#
# The thread runs on while it is read, so one reading proves nothing. A sample gets callers only from
# two that agree, and only where the run's readings show that callers seldom change that fast.
#
# - Two glimpses, which pump.pxi takes within a moment of the sample. The thread may have returned
#   by then and left its frames behind, so each call must also be direct, or have been seen in
#   some sample's copy.
# - Two looks, one before the sample and one after, at a thread that stays deep. They reach through
#   frames and stacks of any size.

cdef enum:
    JOINED = -100  # the file number of a node that marks a join, and whose offset is a site
    GLIMPSED = -101  # the same, for a join by glimpses
    PAGE_BYTES = 4096
    MOST_PAGES = 4096
    # A thread is looked at only after this many samples in a row have lacked their callers.
    # Otherwise it may well have returned, and left its old frames below new ones.
    STARVED_IN_A_ROW = 3
    LONGEST_GAP_NS = 100_000_000
    INTERVALS_FOR_EACH_SPLIT = 8
    INTERVALS_FOR_EACH_VISIT = 25
    GLIMPSES_FOR_EACH_CHANGE = 50
    WATCHED_NS = 1_000_000_000

ctypedef pair[uint64_t, int32_t] FrameKey  # an address on the stack, and a site

cdef struct Look:
    uint64_t time_ns, number
    bint is_last  # the thread was then seen to have returned
    unordered_map[uint64_t, vector[uint64_t]] pages
    ordered_map[FrameKey, int32_t] callers

cdef struct Watch:
    vector[Look] looks
    unordered_set[uint64_t] pages  # that its samples have needed
    uint64_t count, last_judged, last_split  # by the looks' numbers, which start at 1

cdef enum:
    FROM_COPY, FROM_GLIMPSE, FROM_LOOK

cdef struct Memory:
    uint64_t* words
    uint64_t low, size
    int source
    # For more than those words. There is a thread only while the look is being taken.
    Watch* watch
    Look* look
    uint32_t tid

cdef struct Trust:
    uint64_t intervals, splits  # between two looks, and those whose looks differed
    uint64_t visits  # callers that only one look saw
    uint64_t glimpses, changes  # pairs of glimpses, and those that differed


cdef inline Memory _memory(Watch* watch, Look* look, uint32_t tid) noexcept:
    return Memory(NULL, 0, 0, FROM_LOOK, watch, look, tid)


cdef inline bint _read(Memory* memory, uint64_t address, uint64_t* word) noexcept:
    if address - memory.low >= memory.size:
        if not (memory.look and _turn_to(memory, address & ~<uint64_t>(PAGE_BYTES - 1))):
            return False
    word[0] = memory.words[(address - memory.low) // 8]
    return True


cdef bint _turn_to(Memory* memory, uint64_t page) noexcept:
    if memory.watch.pages.size() < MOST_PAGES:
        memory.watch.pages.insert(page)
    if memory.tid and memory.look.pages.size() < MOST_PAGES:
        _load(memory.look, memory.tid, page)
    if not memory.look.pages.count(page):
        return False
    memory.words, memory.low, memory.size = memory.look.pages[page].data(), page, PAGE_BYTES
    return True


cdef void _fetch(vector[uint64_t]* words, uint32_t tid, uint64_t low, size_t size) noexcept nogil:
    """Read as much of some of a thread's memory as can be read."""
    words.resize(size // 8)
    cdef iovec into = iovec(words.data(), size), source = iovec(<void*>low, size)
    words.resize(max(process_vm_readv(tid, &into, 1, &source, 1, 0), 0) // 8)


cdef void _load(Look* look, uint32_t tid, uint64_t page) noexcept:
    if not look.pages.count(page):
        _fetch(&look.pages[page], tid, page, PAGE_BYTES)
        if look.pages[page].size() != PAGE_BYTES // 8:
            look.pages.erase(page)


cdef Look* _look_after(Watch* watch, uint64_t time_ns) noexcept:
    """Return the later of the two looks around a moment, if they are close enough."""
    cdef size_t at
    for at in range(1, watch.looks.size() if watch else 0):
        if watch.looks[at - 1].time_ns <= time_ns < watch.looks[at].time_ns:
            gap_ns = watch.looks[at].time_ns - watch.looks[at - 1].time_ns
            if gap_ns < LONGEST_GAP_NS and not watch.looks[at - 1].is_last:
                return &watch.looks[at]
    return NULL


cdef bint _is_running(uint32_t tid):
    try:
        with open(f"/proc/{tid}/task/{tid}/stat", "rb", buffering=0) as file:
            return file.read(256).rpartition(b")")[2].startswith(b" R")
    except OSError:
        return False


cdef class Looks:
    cdef unordered_map[uint32_t, Watch] _watches
    cdef unordered_map[int32_t, Trust] _trust
    cdef unordered_map[uint32_t, uint64_t] _copy_ends
    cdef unordered_map[uint32_t, uint64_t] starved_ns  # by thread, for a while
    cdef unordered_map[uint32_t, pair[FrameKey, int32_t]] _last_glimpses
    cdef unordered_map[uint32_t, size_t] _streaks  # of starved samples, among those decoded
    cdef uint64_t last_starved_ns

    cdef Watch* watch(self, uint32_t tid):
        return &self._watches[tid] if self._watches.count(tid) else NULL

    cdef Watch* begin(self, uint32_t tid, size_t starved_samples):
        """Add a look at a thread, if it can be taken to be as deep as its last samples were."""
        self.last_starved_ns = monotonic_ns()
        starved_samples += self._streaks[tid] if self._streaks.count(tid) else 0
        if starved_samples < STARVED_IN_A_ROW or not _is_running(tid):
            return NULL
        cdef Watch* watch = &self._watches[tid]
        watch.count += 1
        watch.looks.resize(watch.looks.size() + 1)
        watch.looks.back().time_ns, watch.looks.back().number = monotonic_ns(), watch.count
        for page in watch.pages:
            _load(&watch.looks.back(), tid, page)
        return watch

    cdef void note_return(self, uint32_t tid):
        if self._watches.count(tid):
            self._watches[tid].looks.back().is_last = True

    cdef void note_fed(self, uint32_t tid):
        self._streaks.erase(tid)

    cdef void note_starved(self, record_origin at, uint64_t copy_end):
        self._streaks[at.tid] += 1
        self.starved_ns[at.tid] = at.time_ns
        if not copy_end % PAGE_BYTES:
            self._copy_ends[at.tid] = copy_end

    cdef void map_untouched_pages(self):
        """perf's copy ends at a page that nothing has used yet. Reading that page maps it."""
        cdef vector[uint64_t] unused
        for end in self._copy_ends:
            _fetch(&unused, end.first, end.second, LARGEST_COPY_BYTES)
        self._copy_ends.clear()

    cdef void note_answers(self, Watch* watch, Look* after, int32_t site, bint agree):
        if watch.last_judged != after.number:
            watch.last_judged = after.number
            self._trust[site].intervals += 1
        if not agree and watch.last_split != after.number:
            self._trust[site].visits += watch.last_split == after.number - 1
            self._trust[site].splits += 1
            watch.last_split = after.number

    cdef bint admits(self, uint32_t tid, FrameKey frame, int32_t callers, int32_t later):
        """Judge a pair of glimpses. If the last pair saw other callers, so may this sample have."""
        cdef pair[FrameKey, int32_t] last = self._last_glimpses[tid]
        if later >= COMPLETE:
            self._trust[frame.second].glimpses += 1
            self._trust[frame.second].changes += callers != later
        self._last_glimpses[tid] = pair[FrameKey, int32_t](frame, callers)
        return callers == later and (last.first != frame or last.second == callers)

    cdef bint trusts(self, Place join):
        cdef Trust trust = self._trust[join.second]
        if trust.changes > trust.glimpses // GLIMPSES_FOR_EACH_CHANGE + 1:
            return False
        if join.first == GLIMPSED:
            return True
        return (
            trust.intervals >= max(trust.splits, <uint64_t>1) * INTERVALS_FOR_EACH_SPLIT
            and trust.intervals >= trust.visits * INTERVALS_FOR_EACH_VISIT
        )

    cdef void forget_before(self, uint64_t time_ns):
        cdef vector[Look]* looks
        entry = self._watches.begin()
        while entry != self._watches.end():
            looks = &dereference(entry).second.looks
            while looks.size() > 1 and looks.at(1).time_ns <= time_ns:
                looks.erase(looks.begin())
            if looks.back().time_ns + LONGEST_GAP_NS < time_ns:
                entry = self._watches.erase(entry)
            else:
                preincrement(entry)
        thread = self.starved_ns.begin()
        while thread != self.starved_ns.end():
            if dereference(thread).second + WATCHED_NS < time_ns:
                self._streaks.erase(dereference(thread).first)
                self._last_glimpses.erase(dereference(thread).first)
                thread = self.starved_ns.erase(thread)
            else:
                preincrement(thread)
