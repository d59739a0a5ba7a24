# Part of events.pyx: unwinds the copy of a stack that comes with a sample, into a call tree.

cdef enum:
    # Parents that are no node: the stack was followed to its end, or to code with no rule that can
    # be followed, or to the end of its copy.
    COMPLETE = -1
    CUT_SHORT = -2
    STARVED = -3
    PAUSED = -4  # a walk has come as far as was asked
    # Below this depth, a cycle of calls is shown once.
    UNFOLDED_DEPTH = 128
    # Past this many nodes a new stack hangs from the longest start of it that is known.
    MOST_NODES = 200_000
    MOST_FRAMES = 1 << 20
    LARGEST_FRAME_BYTES = 1 << 30
    # Kinds of rule, as in greencc/binary/unwind.py.
    BY_STACK_POINTER = 0
    BY_FRAME_POINTER = 1
    OUTERMOST = 2
    SIGNAL_FRAME = 4
    # Where x86-64's ucontext_t keeps the registers.
    SAVED_FP = 120
    SAVED_SP = 160
    SAVED_IP = 168

cdef struct Frame:
    Registers at
    Rule* rule
    bint interrupted  # so its address is no return address, and its link register is known
    uint64_t last_slot, last_word  # where the walk read its return address, and what that was

cdef struct Node:
    int32_t parent, site, depth
    bint is_first  # no node above it has its site


cdef Place _place_of(Process* process, uint64_t address):
    found = process.mappings.upper_bound(address)
    if found != process.mappings.begin() and address < dereference(predecrement(found)).second.end:
        address += dereference(found).second.offset - dereference(found).first
        return Place(dereference(found).second.file, address)
    return Place(UNMAPPED, 0)


cdef class CallTree:
    cdef object _find_rule
    cdef list _files
    cdef ordered_map[Place, Rule] _rules
    # A site is a place by its number.
    cdef ordered_map[Place, int32_t] _site_numbers
    cdef vector[Place] _sites
    cdef unordered_map[uint64_t, int32_t] _children
    cdef unordered_set[uint64_t] _calls  # the indirect ones that copies have shown
    cdef vector[Node] _nodes
    cdef vector[int32_t] _path, _outer_path
    cdef Looks _looks

    def __cinit__(self, list files, find_rule):
        self._files, self._find_rule, self._looks = files, find_rule, Looks()

    @property
    def last_starved_ns(self):
        return self._looks.last_starved_ns

    cdef int32_t _site(self, Place place):
        found = self._site_numbers.find(place)
        if found != self._site_numbers.end():
            return dereference(found).second
        self._site_numbers[place] = self._sites.size()
        self._sites.push_back(place)
        return self._sites.size() - 1

    cdef Rule* _rule(self, Process* process, uint64_t address) except? NULL:
        cdef Rule rule
        known = process.rules.find(address)
        if known != process.rules.end():
            return dereference(known).second
        cdef Place place = _place_of(process, address)
        if place.first < 0:
            return NULL
        if not self._rules.count(place):
            answer = self._find_rule(*self._files[place.first], place.second)
            rule.kind, rule.frame_size, rule.return_offset, rule.frame_pointer_offset = answer[:4]
            rule.site, rule.function = self._site(place), self._site(Place(place.first, answer[4]))
            rule.callee = self._site(Place(place.first, answer[5])) if any(answer[5:]) else -1
            self._rules[place] = rule
        process.rules[address] = &self._rules[place]
        return process.rules[address]

    cdef int _walk(
        self, Process* process, Frame* frame, Memory* memory, vector[int32_t]* path, uint64_t until
    ) except -9:
        """Add the call sites above a frame to a path, and leave the frame at the last of them."""
        cdef Registers above
        cdef Rule* rule
        cdef uint64_t slot, call, last_call = UINT64_MAX
        for _ in range(MOST_FRAMES):
            rule = frame.rule
            above = frame.at
            if rule.kind == SIGNAL_FRAME:
                slot = frame.at.sp + SAVED_IP
                if not (
                    _read(memory, slot, &above.ip)
                    and _read(memory, frame.at.sp + SAVED_SP, &above.sp)
                    and _read(memory, frame.at.sp + SAVED_FP, &above.fp)
                ):
                    return STARVED
            elif rule.kind > BY_FRAME_POINTER:
                return COMPLETE if rule.kind == OUTERMOST else CUT_SHORT
            else:
                above.sp = _base(frame) + rule.frame_size
                if above.sp - frame.at.sp > LARGEST_FRAME_BYTES:
                    return CUT_SHORT
                slot = above.sp + rule.return_offset if rule.return_offset else 0
                if not (frame.at.sp <= slot < above.sp if slot else frame.interrupted):
                    return CUT_SHORT
                above.ip = frame.at.link
                if slot and not _read(memory, slot, &above.ip):
                    return STARVED
                # A slot below the stack pointer has already been popped.
                if (
                    rule.frame_pointer_offset
                    and above.sp + rule.frame_pointer_offset >= frame.at.sp
                    and not _read(memory, above.sp + rule.frame_pointer_offset, &above.fp)
                ):
                    return STARVED
            frame.last_slot, frame.last_word = slot, above.ip
            above.ip = above.ip << 16 >> 16  # AArch64 may keep a signature in the top bits
            if above.ip != frame.at.ip or frame.interrupted:
                # The call, and not what follows it.
                frame.rule = self._rule(process, above.ip - (rule.kind != SIGNAL_FRAME))
                if not frame.rule:
                    return CUT_SHORT
            call = <uint64_t>frame.rule.site << 32 | rule.function
            if call != last_call and frame.rule.callee != rule.function:
                if memory.source == FROM_COPY:
                    self._calls.insert(call)
                elif memory.source == FROM_GLIMPSE and not self._calls.count(call):
                    return CUT_SHORT
            last_call = call
            frame.at = above
            frame.interrupted = rule.kind == SIGNAL_FRAME
            if frame.rule.function != rule.function:  # direct recursion shows once
                path.push_back(frame.rule.site)
            if above.sp >= until:
                return PAUSED
        return CUT_SHORT

    cdef int _walk_copy(self, Process* process, Copy* copy, Frame* frame, bint is_leaf) except -9:
        """Callers are kept by call site, and a leaf by its function."""
        frame.at = copy.at
        frame.rule, frame.interrupted, frame.last_slot = self._rule(process, copy.at.ip), True, 0
        if not frame.rule:
            return CUT_SHORT
        self._path.push_back(frame.rule.function if is_leaf else frame.rule.site)
        cdef Memory memory = Memory(copy.words, copy.at.sp, copy.size, FROM_COPY, NULL, NULL, 0)
        return self._walk(process, frame, &memory, &self._path, UINT64_MAX)

    cdef int32_t add(self, Process* process, record_origin at, Place leaf, Copy* copy) except -9:
        """Return the node for a sample."""
        cdef Frame frame
        self._path.clear()
        if leaf.first < 0:
            self._path.push_back(self._site(leaf))
        cdef size_t kept = self._path.size() + 1
        cdef int32_t node = self._walk_copy(process, copy, &frame, leaf.first >= 0)
        if node == STARVED:
            node = self._join_by_looks(process, &frame, at)
            if not copy.record.glimpse.empty():
                node = self._join_by_glimpses(process, &frame, at, copy, node)
            self._looks.note_starved(at, copy.at.sp + copy.size)
        else:
            self._looks.note_fed(at.tid)
        return self._insert(node, &self._path, 0, self._path.size(), kept)

    cdef int32_t _join_by_glimpses(
        self, Process* process, Frame* frame, record_origin at, Copy* copy, int32_t otherwise
    ) except -9:
        """Return the callers of a frame, if both glimpses after its sample agree."""
        cdef int32_t callers = self._glimpsed(process, frame[0], copy, &copy.record.glimpse)
        if callers < COMPLETE:
            return otherwise
        cdef int32_t later = self._glimpsed(process, frame[0], copy, &copy.record.second_glimpse)
        if not self._looks.admits(at.tid, FrameKey(_base(frame), frame.rule.site), callers, later):
            return STARVED
        return self._child(callers, self._site(Place(GLIMPSED, frame.rule.site)), True)

    cdef int32_t _glimpsed(
        self, Process* process, Frame frame, Copy* copy, vector[uint64_t]* words
    ) except -9:
        cdef uint64_t low = copy.at.sp + copy.size - OVERLAP_BYTES
        cdef Memory memory = Memory(words.data(), low, 8 * words.size(), FROM_GLIMPSE, NULL, NULL, 0)
        self._outer_path.clear()
        cdef int32_t node = self._walk(process, &frame, &memory, &self._outer_path, UINT64_MAX)
        if node != COMPLETE:
            return node
        return self._insert(node, &self._outer_path, 0, self._outer_path.size(), 0)

    cdef int32_t _join_by_looks(self, Process* process, Frame* frame, record_origin at) except -9:
        """Return the callers of a frame, if the looks on both sides of its sample agree."""
        cdef Watch* watch = self._looks.watch(at.tid)
        cdef Look* after = _look_after(watch, at.time_ns)
        if not after:
            return STARVED
        cdef int32_t callers = self._callers(process, frame[0], _memory(watch, after - 1, 0))
        cdef int32_t later = self._callers(process, frame[0], _memory(watch, after, 0))
        if callers == CUT_SHORT or later == CUT_SHORT:
            return STARVED
        self._looks.note_answers(watch, after, frame.rule.site, callers == later)
        if callers != later:
            return STARVED
        return self._child(callers, self._site(Place(JOINED, frame.rule.site)), True)

    cdef int32_t _callers(self, Process* process, Frame frame, Memory memory) except -9:
        """Go on unwinding in a look. Answers are kept, so a deep stack is walked only once."""
        cdef vector[pair[FrameKey, size_t]] marks
        cdef FrameKey key
        cdef uint64_t word
        cdef int32_t node = PAUSED
        if frame.last_slot:
            if not _read(&memory, frame.last_slot, &word) or word != frame.last_word:
                return CUT_SHORT
        self._outer_path.clear()
        while node == PAUSED:
            key = FrameKey(_base(&frame), frame.rule.site)
            if memory.look.callers.count(key):
                node = memory.look.callers[key]
                break
            if marks.size() > MOST_PAGES:
                return CUT_SHORT
            marks.push_back(pair[FrameKey, size_t](key, self._outer_path.size()))
            word = (frame.at.sp | 4 * PAGE_BYTES - 1) + 1
            node = self._walk(process, &frame, &memory, &self._outer_path, word)
        cdef size_t end = self._outer_path.size()
        while not marks.empty():
            if node in (STARVED, CUT_SHORT):
                node = CUT_SHORT
            else:
                node = self._insert(node, &self._outer_path, marks.back().second, end, 0)
            memory.look.callers[marks.back().first], end = node, marks.back().second
            marks.pop_back()
        return node

    cdef int look_at(self, Process* process, uint32_t tid, vector[Copy]* newest) except -1:
        """Read a thread's stack beyond its copies, if the newest samples all need that."""
        cdef Frame frame
        cdef size_t index = newest.size()
        while index:
            index -= 1
            self._path.clear()
            if self._walk_copy(process, &dereference(newest)[index], &frame, True) != STARVED:
                self._looks.note_return(tid)
                return 0
        cdef Watch* watch = self._looks.begin(tid, newest.size())
        if watch:
            self._callers(process, frame, _memory(watch, &watch.looks.back(), tid))
        return 0

    cdef int32_t _insert(
        self, int32_t node, vector[int32_t]* path, size_t start, size_t end, size_t kept
    ):
        """Hang part of a path from a node. Its first `kept` sites are added even to a full tree."""
        cdef int32_t child
        while end > start:
            end -= 1
            child = self._child(node, dereference(path)[end], end < kept)
            if child < 0:
                child, end = self._child(node, self._site(Place(LEFT_OUT, 0)), True), kept
            node = child
        return node

    cdef int32_t _child(self, int32_t parent, int32_t site, bint needed):
        """Return a negative number if there is no room for it."""
        cdef uint64_t key = <uint64_t><uint32_t>parent << 32 | <uint32_t>site
        found = self._children.find(key)
        if found != self._children.end():
            return dereference(found).second
        if self._nodes.size() >= MOST_NODES and not needed:
            return CUT_SHORT
        cdef Node node = Node(parent, site, 0, True)
        if parent >= 0 and self._sites[site].first > JOINED:
            node.depth = self._nodes[parent].depth + 1
        # Going back to the same site loses nothing, unless a first site lies between.
        cdef bint may_fold = True
        while node.depth > UNFOLDED_DEPTH and node.is_first and self._nodes[parent].depth:
            if self._nodes[parent].site == site:
                if may_fold:
                    self._children[key] = parent
                    return parent
                node.is_first = False
            may_fold &= not self._nodes[parent].is_first
            parent = self._nodes[parent].parent
        self._children[key] = self._nodes.size()
        self._nodes.push_back(node)
        return self._nodes.size() - 1

    def nodes(self):
        cdef list rows = []
        cdef Node node
        cdef Place place
        cdef int32_t parent
        for node in self._nodes:
            parent = node.parent
            if parent >= 0 and self._sites[self._nodes[parent].site].first <= JOINED:
                place = self._sites[self._nodes[parent].site]
                parent = self._nodes[parent].parent
                parent = parent if self._looks.trusts(place) else STARVED
            place = self._sites[node.site]
            if place.first <= JOINED:
                rows.append((CUT_SHORT, UNMAPPED, 0))  # nothing refers to it now
            else:
                rows.append((parent, place.first, place.second))
        return rows


cdef inline uint64_t _base(Frame* frame) noexcept:
    return frame.at.fp if frame.rule.kind == BY_FRAME_POINTER else frame.at.sp
