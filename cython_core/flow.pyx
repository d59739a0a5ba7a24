# cython: boundscheck=False, wraparound=False, cdivision=True
"""Completes a flow of which some edges are known, in integers, so that it repeats exactly."""

from libc.stdint cimport INT64_MAX, int64_t
from libcpp.algorithm cimport sort
from libcpp.queue cimport priority_queue
from libcpp.utility cimport pair
from libcpp.vector cimport vector

cdef enum:
    OUTSIDE = 0
    # Counts taken from a killed program disagree by one for each live frame. Edges of this cost,
    # between every node and the outside, take up the difference.
    SLACK_COST = 64
    BALANCING_PASSES = 3

ctypedef struct Edge:
    int tail, head, cost
    bint known
    int64_t flow


cdef class _Network:
    cdef vector[Edge] edges
    cdef vector[vector[int]] touching
    cdef vector[int64_t] excess, potential
    cdef vector[int] via, level, tried

    def __cinit__(self, int nodes):
        self.touching.resize(nodes)
        self.excess.resize(nodes)
        self.potential.resize(nodes)
        self.via.resize(nodes)

    cdef void add(self, int tail, int head, int cost, int64_t flow):
        if flow >= 0:
            self.excess[tail] -= flow
            self.excess[head] += flow
        else:
            self.touching[tail].push_back(self.edges.size())
            self.touching[head].push_back(self.edges.size())
        self.edges.push_back(Edge(tail, head, cost, flow >= 0, max(flow, 0)))

    cdef inline int across(self, int edge, int node) noexcept:
        return self.edges[edge].tail + self.edges[edge].head - node

    cdef inline void send(self, int index, int node, int64_t amount) noexcept:
        """Move flow from `node` across an edge, along it or against it."""
        self.edges[index].flow += amount if self.edges[index].tail == node else -amount
        self.excess[node] -= amount
        self.excess[self.across(index, node)] += amount

    cdef inline int64_t room(self, int index, int node) noexcept:
        return INT64_MAX if self.edges[index].tail == node else self.edges[index].flow

    cdef inline int64_t price(self, int index, int node) noexcept:
        """The reduced cost of leaving `node` by an edge: never negative where there is room."""
        cdef int cost = self.edges[index].cost * (1 if self.edges[index].tail == node else -1)
        return cost + self.potential[node] - self.potential[self.across(index, node)]

    cdef bint reprice(self):
        """Make free the cheapest paths from the nodes with too much. False if there is none."""
        cdef priority_queue[pair[int64_t, int]] queue
        cdef int nodes = self.touching.size(), node, other, index
        cdef vector[int64_t] distance = vector[int64_t](nodes, INT64_MAX)
        cdef int64_t here
        for node in range(nodes):
            if self.excess[node] > 0:
                distance[node] = 0
                queue.push(pair[int64_t, int](0, node))
        if queue.empty():
            return False
        while not queue.empty():
            here, node = -queue.top().first, queue.top().second
            queue.pop()
            if here > distance[node]:
                continue
            for index in self.touching[node]:
                other = self.across(index, node)
                if self.room(index, node) and here + self.price(index, node) < distance[other]:
                    distance[other] = here + self.price(index, node)
                    queue.push(pair[int64_t, int](-distance[other], other))
        for node in range(nodes):
            self.potential[node] += distance[node]
        return True

    cdef inline bint is_free(self, int index, int node) noexcept:
        return self.room(index, node) and not self.price(index, node)

    cdef bint layer(self):
        """Number nodes by their free steps to one that lacks flow. False if none can give any."""
        cdef int nodes = self.touching.size(), node, other, index
        cdef size_t done = 0
        cdef vector[int] queue
        cdef bint found = False
        self.level.assign(nodes, -1)
        self.tried.assign(nodes, 0)
        for node in range(nodes):
            if self.excess[node] < 0:
                self.level[node] = 0
                queue.push_back(node)
        while done < queue.size():
            node = queue[done]
            done += 1
            found |= self.excess[node] > 0
            for index in self.touching[node]:
                other = self.across(index, node)
                if self.level[other] < 0 and self.is_free(index, other):
                    self.level[other] = self.level[node] + 1
                    queue.push_back(other)
        return found

    cdef void drain(self, int start):
        """Move a node's excess down the layers, trying no dead end twice."""
        cdef vector[int] path
        cdef int node = start, index, other
        cdef int64_t amount
        while self.excess[start] > 0:
            if self.excess[node] < 0:
                amount, node = min(self.excess[start], -self.excess[node]), start
                for index in path:
                    amount, node = min(amount, self.room(index, node)), self.across(index, node)
                node = start
                for index in path:
                    self.send(index, node, amount)
                    node = self.across(index, node)
                node = start
                path.clear()
            elif self.level[node] > 0 and self.tried[node] < <int>self.touching[node].size():
                index = self.touching[node][self.tried[node]]
                other = self.across(index, node)
                if self.level[other] == self.level[node] - 1 and self.is_free(index, node):
                    path.push_back(index)
                    node = other
                else:
                    self.tried[node] += 1
            elif path.empty():
                return
            else:
                node = self.across(path.back(), node)
                path.pop_back()
                self.tried[node] += 1

    cdef void conserve(self):
        """Find the cheapest flow by the primal-dual method, with Dinic's layers.

        Each pass serves all nodes at once, so a `switch`'s many edges are walked once a pass, and
        not once for each case. Of equally cheap paths the shortest is taken.
        """
        cdef int node, nodes = self.touching.size()
        for node in range(1, nodes):
            self.add(node, OUTSIDE, SLACK_COST, -1)
            self.add(OUTSIDE, node, SLACK_COST, -1)
        while self.reprice():
            while self.layer():
                for node in range(nodes):
                    self.drain(node)

    cdef void balance(self):
        """Where the known edges leave a choice between free paths, take the middle of it."""
        cdef int nodes = self.touching.size(), index, node, other, first, second
        cdef vector[pair[int64_t, int]] order
        cdef pair[int64_t, int] item
        cdef vector[int] leader = range(nodes), chords, stack
        cdef vector[int] depth = vector[int](nodes, -1)
        cdef vector[vector[int]] tree = vector[vector[int]](nodes)

        # A spanning forest of the fullest edges; every other free edge closes one cycle.
        for index in range(<int>self.edges.size()):
            if not self.edges[index].known and not self.edges[index].cost:
                order.push_back(pair[int64_t, int](-self.edges[index].flow, index))
        sort(order.begin(), order.end())
        for item in order:
            first = _find(leader, self.edges[item.second].tail)
            second = _find(leader, self.edges[item.second].head)
            if first == second:
                chords.push_back(item.second)
            else:
                leader[first] = second
                tree[self.edges[item.second].tail].push_back(item.second)
                tree[self.edges[item.second].head].push_back(item.second)
        for first in range(nodes):
            if depth[first] < 0:
                depth[first] = 0
                stack.push_back(first)
            while not stack.empty():
                node = stack.back()
                stack.pop_back()
                for index in tree[node]:
                    other = self.across(index, node)
                    if depth[other] < 0:
                        depth[other] = depth[node] + 1
                        self.via[other] = index
                        stack.push_back(other)
        for index in chords:
            self.centre(index, depth)

    cdef void centre(self, int chord, vector[int]& depth):
        cdef vector[int] forward, backward
        cdef int ahead = self.edges[chord].head, behind = self.edges[chord].tail, index
        cdef int64_t down = INT64_MAX, up = INT64_MAX, shift
        cdef bint along
        forward.push_back(chord)
        while ahead != behind:
            if depth[ahead] >= depth[behind]:
                index = self.via[ahead]
                along = self.edges[index].tail == ahead
                ahead = self.across(index, ahead)
            else:
                index = self.via[behind]
                along = self.edges[index].head == behind
                behind = self.across(index, behind)
            if along:
                forward.push_back(index)
            else:
                backward.push_back(index)
        for index in forward:
            down = min(down, self.edges[index].flow)
        for index in backward:
            up = min(up, self.edges[index].flow)
        # A loop with no counter in it has no upper bound: assume that it never repeats.
        shift = -down if backward.empty() else (up - down) // 2
        for index in forward:
            self.edges[index].flow += shift
        for index in backward:
            self.edges[index].flow -= shift


cdef int _find(vector[int]& leader, int node) noexcept:
    while leader[node] != node:
        leader[node] = leader[leader[node]]
        node = leader[node]
    return node


def complete_flow(int nodes, list edges):
    cdef _Network network = _Network(nodes)
    cdef int tail, head, cost
    cdef Py_ssize_t index
    for tail, head, cost, flow in edges:
        if not (0 <= tail < nodes and 0 <= head < nodes and 0 <= cost < SLACK_COST):
            raise ValueError(f"bad edge from {tail} to {head} at cost {cost}")
        network.add(tail, head, cost, -1 if flow is None else flow)
    network.conserve()
    for _ in range(BALANCING_PASSES):
        network.balance()
    return [network.edges[index].flow for index in range(len(edges))]
