# cython: boundscheck=False, wraparound=False, cdivision=True
"""The flow graphs of many functions: their blocks' counts, and the loops that have no counter."""

from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t
from libcpp.unordered_map cimport unordered_map
from libcpp.vector cimport vector

import numpy

from greencc.core.flow import complete_flow

# As Transfer in greencc/binary/instructions.py.
cdef enum:
    NEXT = 1, BRANCH, JUMP, INDIRECT_JUMP, CALL, RETURN, TRAP

cdef enum:
    OUTSIDE = 0
    UNKNOWN = -1

# What it costs to explain the counters by each kind of path. The cheapest explanation is taken.
cdef enum:
    USUAL = 0
    GUESSED = 1  # such as an indirect jump to somewhere that no table lists
    CALL_ESCAPES = 2  # through exit, longjmp or an exception
    TRAPS = 8
    CALL_RETURNS_TWICE = 16  # setjmp and fork

cdef struct Edge:
    int tail, head, cost
    int64_t flow

cdef struct Node:
    int64_t excess
    int open_edges, last_open  # the second is the XOR of their numbers
    bint entered


cdef inline bint _falls_through(int transfer) noexcept:
    return transfer == NEXT or transfer == BRANCH or transfer == CALL


cdef class _Graph:
    """One function's. Block `i` is edge `i`, from node `2i + 1` to node `2i + 2`."""

    cdef vector[Edge] edges
    cdef vector[Node] nodes
    cdef vector[int64_t] flows
    cdef vector[int] pending

    cdef inline void link(self, int tail, int head, int cost):
        self.edges.push_back(Edge(tail, head, cost, UNKNOWN))
        self.nodes[head].entered = True

    cdef inline void touch(self, int index, int step) noexcept:
        self.nodes[self.edges[index].tail].open_edges += step
        self.nodes[self.edges[index].head].open_edges += step
        self.nodes[self.edges[index].tail].last_open ^= index
        self.nodes[self.edges[index].head].last_open ^= index

    cdef inline void send(self, int index, int64_t flow) noexcept:
        self.flows[index] = flow
        self.nodes[self.edges[index].tail].excess -= flow
        self.nodes[self.edges[index].head].excess += flow

    cdef bint follows_directly(self):
        """Whether conservation alone fixes every flow, with none on a path that has a cost."""
        cdef int index, node, count = self.nodes.size()
        cdef int64_t flow
        self.flows.assign(self.edges.size(), 0)
        for index in range(<int>self.edges.size()):
            if self.edges[index].flow >= 0:
                self.send(index, self.edges[index].flow)
            elif self.edges[index].cost == USUAL:
                self.touch(index, 1)
        self.pending.clear()
        for node in range(1, count):
            self.pending.push_back(node)
        while not self.pending.empty():
            node = self.pending.back()
            self.pending.pop_back()
            if node != OUTSIDE and self.nodes[node].open_edges == 1:
                index = self.nodes[node].last_open
                flow = self.nodes[node].excess * (1 if self.edges[index].tail == node else -1)
                if flow < 0:
                    return False
                self.send(index, flow)
                self.touch(index, -1)
                self.pending.push_back(self.edges[index].tail + self.edges[index].head - node)
        for node in range(1, count):
            if self.nodes[node].open_edges or self.nodes[node].excess:
                return False
        return True

    cdef void solve(self):
        cdef Edge edge
        if not self.follows_directly():
            edges = []
            for edge in self.edges:
                edges.append((edge.tail, edge.head, edge.cost, None if edge.flow < 0 else edge.flow))
            self.flows = complete_flow(self.nodes.size(), edges)


def block_flows(
    const int64_t[:] firsts,
    const int64_t[:] ends,
    const int8_t[:] transfers,
    const int32_t[:] successors,
    const int32_t[:] tables,
    list cases,
    const int64_t[:] counted,
    const uint8_t[:] tests_a_bit,
    const uint8_t[:] is_padding,
):
    result = numpy.full(transfers.shape[0], UNKNOWN, "i8")
    cdef int64_t[::1] flows = result
    cdef _Graph graph = _Graph()
    # Jumps that share a table meet in a node, which keeps the graph linear in size.
    cdef unordered_map[int, int] hubs
    cdef Py_ssize_t function
    cdef int first, count, index, block, bottom, transfer, cost, table, target
    for function in range(firsts.shape[0]):
        first, count = firsts[function], ends[function] - firsts[function]
        if not count:
            continue
        graph.edges.clear()
        graph.nodes.assign(2 * count + 1, Node(0, 0, 0, False))
        if not hubs.empty():
            hubs.clear()
        for index in range(count):
            block = first + index
            # A switch becomes a range check and a bit test mostly for a class of characters, and
            # then what does not match is seldom in the range.
            cost = TRAPS if transfers[block] == TRAP else GUESSED if tests_a_bit[block] else USUAL
            graph.edges.push_back(Edge(2 * index + 1, 2 * index + 2, cost, counted[block]))
        graph.link(OUTSIDE, 1, USUAL)
        for index in range(count):
            block, bottom = first + index, 2 * index + 2
            transfer = transfers[block]
            if _falls_through(transfer) and index + 1 < count:
                graph.link(bottom, bottom + 1, USUAL)
            if transfer == CALL:
                graph.link(bottom, OUTSIDE, CALL_ESCAPES)
                graph.link(OUTSIDE, bottom, CALL_RETURNS_TWICE)
            elif transfer == INDIRECT_JUMP:
                table = tables[block]
                graph.link(bottom, OUTSIDE, GUESSED if cases[table] else USUAL)
                if not hubs.count(table):
                    hubs[table] = graph.nodes.size()
                    graph.nodes.push_back(Node(0, 0, 0, False))
                    for target in cases[table]:
                        graph.link(hubs[table], 2 * (target - first) + 1, USUAL)
                graph.link(bottom, hubs[table], USUAL)
            elif transfer != NEXT:
                target = successors[block]
                graph.link(bottom, OUTSIDE if target < 0 else 2 * (target - first) + 1, USUAL)
        for index in range(count):
            # Landing pads are entered by the unwinder.
            if not graph.nodes[2 * index + 1].entered and not is_padding[first + index]:
                graph.link(OUTSIDE, 2 * index + 1, USUAL)
        graph.solve()
        for index in range(count):
            flows[first + index] = graph.flows[index]
    return result


def on_cycles(int nodes, const int64_t[:] tails, const int64_t[:] heads):
    return _after_a_cycle(nodes, tails, heads) & _after_a_cycle(nodes, heads, tails)


cdef object _after_a_cycle(int nodes, const int64_t[:] tails, const int64_t[:] heads):
    """Find the nodes that are left when those with no way in are removed, one after another."""
    result = numpy.zeros(nodes, "i4")
    cdef int32_t[::1] ways_in = result
    cdef vector[int] last = vector[int](nodes, -1), before = vector[int](tails.shape[0]), pending
    cdef int node, edge
    for edge in range(tails.shape[0]):
        ways_in[heads[edge]] += 1
        before[edge], last[tails[edge]] = last[tails[edge]], edge
    for node in range(nodes):
        if not ways_in[node]:
            pending.push_back(node)
    while not pending.empty():
        edge = last[pending.back()]
        pending.pop_back()
        while edge >= 0:
            ways_in[heads[edge]] -= 1
            if not ways_in[heads[edge]]:
                pending.push_back(heads[edge])
            edge = before[edge]
    return result > 0
