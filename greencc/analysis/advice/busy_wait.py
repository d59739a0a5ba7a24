"""A loop that keeps a core busy while it waits for another thread, or for the clock."""

from collections.abc import Iterator

from greencc.analysis.advice.evidence.effects import is_atomic
from greencc.analysis.advice.evidence.library import Use
from greencc.analysis.advice.evidence.loops import Loop, Loops
from greencc.analysis.advice.evidence.roles import Role
from greencc.analysis.advice.evidence.whole import Evidence
from greencc.analysis.advice.finding import Finding, calls_of
from greencc.base.words import count

_FEWEST_ROUNDS = 20
_MOST_INSTRUCTIONS = 40
_LEAST_SPIN_LOCK_SECONDS = 200e-9  # a free lock takes a few nanoseconds
_LEAST_POLLS_PER_SLEEP = 10
_BLOCK = "Sleep until there is work: on a condition variable, a futex, or poll with a timeout"


def find(evidence: Evidence) -> Iterator[Finding]:
    for loop in evidence.hot_loops:
        if _only_watches_memory(loop):
            rounds = "" if loop.rounds is None else f" {count(loop.rounds)} times"
            said = f"A loop reads the same memory{rounds} until that changes, and does nothing else"
            yield Finding(loop.place, loop.joules, said, _BLOCK, {"rounds": loop.rounds})
    for use in evidence.hot_uses(Role.SPINS, Role.READS_CLOCK, Role.SLEEPS):
        if _only_waits(evidence, use):
            calls, is_clock = evidence.library.count(use), use.role == Role.READS_CLOCK
            yield Finding(
                use.place,
                use.joules,
                f"{calls_of(evidence.library.called(use), calls)} wait without sleeping",
                "Sleep until the deadline, with clock_nanosleep" if is_clock else _BLOCK,
                {"calls": calls, "samples": use.samples},
            )


def _only_watches_memory(loop: Loop) -> bool:
    if loop.calls or (loop.entries is not None and not loop.is_long(_FEWEST_ROUNDS)):
        return False
    found, atomics = loop.dependences, sum(map(is_atomic, loop.texts))
    works = found.streams or found.scattered or found.reductions or found.is_serial
    return found.ends_on_data and not works and found.fixed_stores <= atomics


def _only_waits(evidence: Evidence, use: Use) -> bool:
    calls = evidence.library.count(use)
    if use.name == "pthread_spin_lock":
        return bool(calls) and evidence.seconds(use.joules) >= _LEAST_SPIN_LOCK_SECONDS * (
            calls or 0
        )
    if use.role == Role.SLEEPS:
        wakeups = evidence.wakeups
        if wakeups is None or (calls or 0) < max(wakeups, 1) * _LEAST_POLLS_PER_SLEEP:
            return False
    for call in evidence.library.calls(use):
        loop = Loops(evidence.code, use.place.function).through(call.block)
        if loop and len(loop.instructions) <= _MOST_INSTRUCTIONS and loop.calls == 1:
            found = loop.dependences
            is_idle = not found.streams and not found.ends_on_counter and loop.joules < use.joules
            if is_idle and loop.is_long(_FEWEST_ROUNDS):
                return True
    return False
