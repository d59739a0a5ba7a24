"""The kinds of finding. To add one, write its rule in a file of its own and give it a row here."""

from collections.abc import Callable, Iterable
from enum import Flag, auto
from typing import NamedTuple

from greencc.analysis.advice import (
    allocation_churn,
    busy_wait,
    cache_misses,
    call_across_files,
    call_through_plt,
    call_through_pointer,
    frequent_wake_ups,
    large_copy,
    lock_contention,
    mispredictions,
    not_vectorised,
    regrowing_container,
    rescan,
    scattered_allocation,
    small_system_calls,
    unoptimised,
)
from greencc.analysis.advice.evidence.whole import Evidence
from greencc.analysis.advice.finding import Finding, Stake


class Need(Flag):
    """What a rule must have of a profile."""

    STACKS = auto()
    COUNTS = auto()
    IMPORTS = auto()
    FLAGS = auto()
    WAKEUPS = auto()
    SIMULATION = auto()


class Kind(NamedTuple):
    name: str
    title: str
    find: Callable[[Evidence], Iterable[Finding]]
    needs: Need
    basis: Stake
    stake: str
    """What a finding's joules are."""


_SAMPLED, _ESTIMATED = Stake.APPORTIONED, Stake.ESTIMATED
_COUNTED_CALLS = Need.STACKS | Need.COUNTS | Need.IMPORTS
_OVERHEAD = "the calls, returns and frames, by the cost table"

# fmt: off
KINDS = (
    Kind("allocation-churn", "Allocation churn", allocation_churn.find,
         Need.STACKS, _SAMPLED, "the allocator's energy under this line, and its frees nearby"),
    Kind("scattered-allocation", "Allocation on many lines", scattered_allocation.find,
         Need.STACKS, _ESTIMATED, "a third of the allocator's energy that no other finding has"),
    Kind("regrowing-container", "Regrowing container", regrowing_container.find,
         Need.STACKS, _SAMPLED, "allocating, copying and freeing as it grows"),
    Kind("large-copy", "Large copies", large_copy.find,
         _COUNTED_CALLS, _SAMPLED, "the copying, without its page faults"),
    Kind("rescan", "Rescanning in a loop", rescan.find,
         _COUNTED_CALLS, _SAMPLED, "the scanning"),
    Kind("small-system-calls", "Small system calls", small_system_calls.find,
         _COUNTED_CALLS, _SAMPLED, "the system calls, without the kernel's copying"),
    Kind("busy-wait", "Busy-waiting", busy_wait.find,
         Need(0), _SAMPLED, "the waiting"),
    Kind("frequent-wake-ups", "Frequent wake-ups", frequent_wake_ups.find,
         Need.STACKS | Need.WAKEUPS, _SAMPLED, "the CPU time of going to sleep and waking"),
    Kind("lock-contention", "Lock contention", lock_contention.find,
         Need.STACKS, _SAMPLED, "the kernel's energy under the lock and the unlock"),
    Kind("call-across-files", "Tiny function in another file", call_across_files.find,
         Need.COUNTS, _ESTIMATED, _OVERHEAD),
    Kind("call-through-pointer", "Tiny function behind a pointer", call_through_pointer.find,
         Need.COUNTS | Need.STACKS, _ESTIMATED, _OVERHEAD),
    Kind("call-through-plt", "Calls through the PLT", call_through_plt.find,
         Need.COUNTS | Need.IMPORTS, _ESTIMATED, "the stubs or calls, by the cost table"),
    Kind("not-vectorised", "Loop not vectorised", not_vectorised.find,
         Need.COUNTS, _ESTIMATED, "half of the loop's energy"),
    Kind("unoptimised", "Built without optimisation", unoptimised.find,
         Need.FLAGS, _ESTIMATED, "half of that code's energy"),
    Kind("cache-misses", "Cache misses", cache_misses.find,
         Need.SIMULATION, _ESTIMATED, "their simulated part of the function's energy"),
    Kind("mispredictions", "Mispredicted branches", mispredictions.find,
         Need.SIMULATION, _ESTIMATED, "their simulated part of the function's energy"),
)
# fmt: on
