"""Divides the memory that may be locked between the sampler's rings and the buffers of perf."""

from typing import NamedTuple

from greencc.tracers.locked_memory import (
    FAULTS_RING_BYTES,
    SHRUNK_RING_BYTES,
    Limits,
    wanted_ring_bytes,
)

PAGE_BYTES = 4096
_USUAL_TOTAL_BYTES, _TOTAL_BYTES_IF_NAMED = 64 << 20, 512 << 20


class Buffers(NamedTuple):
    """What perf maps for each CPU, as `perf record -m` takes it."""

    record_pages: int
    trace_pages: int

    @property
    def locked_bytes(self) -> int:
        return (1 + self.record_pages + self.trace_pages) * PAGE_BYTES


# From what perf gives root down to what it gives other users.
_USUAL = [
    *(Buffers(32, pages) for pages in (1024, 512, 256, 128)),
    Buffers(16, 64),
    Buffers(16, 32),
]
_LAST_RESORT = Buffers(4, 8)


class Plan(NamedTuple):
    ring_bytes: int
    """For the sampler, on each CPU."""
    tries: list[Buffers]
    """Largest first. The later ones are for when the user's other processes hold memory too."""


def plan_buffers(limits: Limits, stacks: bool, named: bool = False, ranks: int = 1) -> Plan:
    """Plan for one of a node's `ranks`. A trace that was `named` in the options gets more.

    The sampler maps its rings first. It shrinks only as far as perf's smallest usual buffers need.
    """
    shared_bytes = (limits.mlock_kb << 10) // PAGE_BYTES * PAGE_BYTES * limits.cpus
    most_bytes = (_TOTAL_BYTES_IF_NAMED if named else _USUAL_TOTAL_BYTES) // ranks // limits.cpus
    modest = [each for each in _USUAL if each.trace_pages * PAGE_BYTES <= most_bytes] or _USUAL[-1:]

    def largest(left_bytes: int) -> list[Buffers]:
        room_bytes = (max(left_bytes, 0) + limits.hard_bytes) // limits.cpus
        return [each for each in modest if each.locked_bytes <= room_bytes][:1]

    def left_by(ring_bytes: int) -> int:
        return shared_bytes - (ring_bytes + FAULTS_RING_BYTES + 2 * PAGE_BYTES) * limits.cpus

    ring_bytes = wanted_ring_bytes(limits, stacks, ranks)
    while ring_bytes > SHRUNK_RING_BYTES and not limits.exempt:
        if left_by(ring_bytes) + limits.soft_bytes >= 0 and largest(left_by(ring_bytes)):
            break
        ring_bytes //= 2
    first = modest[:1] if limits.exempt else largest(left_by(ring_bytes))
    return Plan(ring_bytes, list(dict.fromkeys([*first, *largest(0), _LAST_RESORT])))
