# cython: boundscheck=False, wraparound=False, cdivision=True
"""Splits meter intervals among the samples taken in them, and adds the shares up."""

from libc.stdint cimport int32_t, int64_t, uint64_t
from libcpp.algorithm cimport upper_bound
from libcpp.map cimport map as ordered_map
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from samples cimport Sample

cdef enum:
    RATE_SPAN_NS = 1_003_000
    # In intervals: how many show a side's power, and how far a negative one may merge.
    SIDE = 8
    REACH = 100
    MOST_JOINT_ROWS = 200_000

cdef struct Tally:
    int64_t samples
    double seconds, joules

ctypedef pair[int32_t, uint64_t] Key



def split_intervals(
    const int64_t[::1] edges_ns,
    const double[::1] joules,
    const Sample[::1] samples,
    double[::1] shares,
):
    cdef Py_ssize_t count = joules.shape[0], index, at
    if edges_ns.shape[0] != count + 1 or shares.shape[0] != samples.shape[0]:
        raise ValueError("the arrays differ in length")
    cdef vector[int64_t] edges
    cdef vector[double] busy_ns = vector[double](count), rate
    cdef int64_t start, end, span, overlap, seen_ns
    cdef double paid
    cdef int sweep
    edges.assign(&edges_ns[0], &edges_ns[0] + count + 1)

    # A sample stands for the CPU time around it. The first sweep finds how much CPU time each
    # interval holds. The second pays each sample at the rate of the millisecond that it fell in,
    # since a longer span would blur a function's power with that of the next.
    for sweep in range(2):
        for index in range(samples.shape[0]):
            span = samples[index].weight_ns
            if sweep and span > RATE_SPAN_NS:
                span = RATE_SPAN_NS
            start = samples[index].time_ns - span // 2
            end = start + span
            at = max(upper_bound(edges.begin(), edges.end(), start) - edges.begin() - 1, 0)
            paid = seen_ns = 0
            while at < count and edges[at] < end:
                overlap = min(end, edges[at + 1]) - max(start, edges[at])
                seen_ns += overlap
                if sweep:
                    paid += overlap * rate[at]
                else:
                    busy_ns[at] += overlap
                at += 1
            shares[index] = paid / seen_ns * samples[index].weight_ns if seen_ns else 0
        if not sweep:
            rate = _merged_rates(joules, busy_ns)


cdef vector[double] _merged_rates(const double[::1] joules, vector[double]& busy_ns):
    """Joules per nanosecond of CPU time in each interval, none of them negative.

    Clamping would favour code that draws little power. Instead a negative interval merges with
    those on its side of lower power, which are the likelier to have run the same code.
    """
    cdef Py_ssize_t count = joules.shape[0], at, other, step, side, distance
    cdef vector[double] merged = vector[double](count)
    cdef double lean, taken
    for at in range(count):
        merged[at] = joules[at] if busy_ns[at] else 0
    for at in range(count):
        if merged[at] >= 0:
            continue
        lean = 0
        for distance in range(1, min(<Py_ssize_t>SIDE, at, count - 1 - at) + 1):
            lean += joules[at + distance] - joules[at - distance]
        for side in range(2):
            step = 1 if (lean < 0) == (side == 0) else -1
            for distance in range(1, REACH):
                other = at + step * distance
                if merged[at] >= 0 or not 0 <= other < count:
                    break
                taken = min(max(merged[other], 0), -merged[at])
                merged[other] -= taken
                merged[at] += taken
        merged[at] = 0
    for at in range(count):
        merged[at] = merged[at] / busy_ns[at] if busy_ns[at] else 0
    return merged


cdef class Ledger:
    cdef ordered_map[Key, Tally] _places, _threads, _regions, _stacks
    cdef ordered_map[pair[Key, Key], double] _thread_places, _region_places

    def book(self, const Sample[::1] samples, const double[::1] joules, double seconds_per_ns):
        cdef Py_ssize_t index
        cdef Sample sample
        cdef Key place
        cdef double seconds
        if joules.shape[0] != samples.shape[0]:
            raise ValueError("the arrays differ in length")
        for index in range(samples.shape[0]):
            sample = samples[index]
            seconds = sample.weight_ns * seconds_per_ns
            _add(&self._places[Key(sample.file, sample.offset)], seconds, joules[index])
            _add(&self._threads[Key(sample.pid, sample.tid)], seconds, joules[index])
            _add(&self._regions[Key(sample.region, 0)], seconds, joules[index])
            _add(&self._stacks[Key(sample.stack, 0)], seconds, joules[index])
            place = Key(sample.file, sample.offset)
            _add_joint(self._thread_places, Key(sample.pid, sample.tid), place, joules[index])
            if sample.region >= 0:
                _add_joint(self._region_places, Key(sample.region, 0), place, joules[index])

    def places(self):
        return _rows(self._places)

    def threads(self):
        return _rows(self._threads)

    def regions(self):
        return _rows(self._regions)

    def stacks(self):
        return _rows(self._stacks)

    def thread_places(self):
        return self._thread_places

    def region_places(self):
        return self._region_places


cdef void _add_joint(
    ordered_map[pair[Key, Key], double]& rows, Key group, Key place, double joules
) noexcept:
    cdef pair[Key, Key] key = pair[Key, Key](group, place)
    if rows.size() < MOST_JOINT_ROWS or rows.count(key):
        rows[key] += joules


cdef inline void _add(Tally* tally, double seconds, double joules) noexcept:
    tally.samples += 1
    tally.seconds += seconds
    tally.joules += joules


cdef list _rows(ordered_map[Key, Tally]& tallies):
    return [
        (row.first.first, row.first.second, row.second.samples, row.second.seconds, row.second.joules)
        for row in tallies
    ]
