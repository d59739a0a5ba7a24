"""All that a rule is given."""

from collections.abc import Callable, Iterator
from functools import cached_property, wraps
from typing import Any, TypeVar, cast

from greencc.analysis.advice.evidence.code import Call, Code
from greencc.analysis.advice.evidence.library import Library, Use
from greencc.analysis.advice.evidence.loops import Loop, Loops
from greencc.analysis.advice.evidence.roles import Role
from greencc.attribute.rows import TABLE_PICOJOULES_PER_SECOND
from greencc.attribute.shares import ENOUGH_SAMPLES
from greencc.profile.model import Function, Run

_T = TypeVar("_T")
LEAST_SHARE = 0.01
_LEAST_PART = 0.02
_CALL_PICOJOULES = 3000  # with its return


class Evidence:
    def __init__(self, run: Run, least_joules: float | None = None) -> None:
        totals = run.totals
        self.run, self.code = run, Code(run)
        self.least_joules = least_joules or LEAST_SHARE * totals.program_joules
        """A finding with fewer is not shown."""
        self.results: dict[object, Any] = {}
        """Those of the functions that are `shared`."""
        self._watts = (totals.program_joules + totals.probe_joules) / (totals.cpu_seconds or 1)

    @cached_property
    def library(self) -> Library:
        return Library(self.run, self.code, self.least_joules)

    @cached_property
    def hot_functions(self) -> list[Function]:
        """The user's own that could hold a finding, costliest first."""
        hot = (function for function in self.run.functions if function.joules >= self.least_joules)
        return sorted(filter(self.code.is_users, hot), key=lambda function: -function.joules)

    @cached_property
    def hot_loops(self) -> list[Loop]:
        by_function = (Loops(self.code, function.id) for function in self.hot_functions)
        return [loop for loops in by_function for loop in loops.hot(self.least_joules)]

    @cached_property
    def frequent_calls(self) -> list[Call]:
        """Those that are made so often that the call itself costs a part of a finding."""
        each = self.joules_of_cost(_CALL_PICOJOULES)
        return self.code.frequent_calls(self.least_joules * _LEAST_PART / each)

    @cached_property
    def wakeups(self) -> int | None:
        known = [thread.wakeups for thread in self.run.threads if thread.wakeups is not None]
        return round(sum(known)) if known else None

    def hot_uses(self, *roles: Role) -> Iterator[Use]:
        for use in self.library.uses(*roles):
            if self.is_notable(use.joules, use.samples):
                yield use

    def is_notable(self, joules: float, samples: int) -> bool:
        """Return whether there is enough energy, and enough samples, for a finding.

        In a short run, a sample or two can be 1%.
        """
        return joules >= self.least_joules and samples >= ENOUGH_SAMPLES

    def seconds(self, joules: float) -> float:
        """Return the CPU time that takes so much energy, at the run's mean power."""
        return joules / self._watts

    def joules_of_cost(self, picojoules: float) -> float:
        """Return what instructions take of this run's energy, if they never stall."""
        return picojoules / TABLE_PICOJOULES_PER_SECOND * self._watts

    def flags(self, function: Function) -> list[list[str]]:
        """Return each distinct set of flags among the sources of a function's binary."""
        flags = function.object is not None and self.run.objects[function.object].compiler_flags
        return [line.split()[2:] for line in (flags or "").splitlines()]

    def is_optimised(self, function: Function) -> bool | None:
        """Whether its binary's sources were all built with optimisation, or none. Else None."""
        levels = (
            [word for word in flags if word.startswith("-O")][-1:] for flags in self.flags(function)
        )
        answers = {level not in ([], ["-O0"]) for level in levels}
        return answers.pop() if len(answers) == 1 else None


def shared(compute: Callable[[Evidence], _T]) -> Callable[[Evidence], _T]:
    """Compute something once for each run, however many rules ask for it."""

    @wraps(compute)
    def once(evidence: Evidence) -> _T:
        if compute not in evidence.results:
            evidence.results[compute] = compute(evidence)
        return cast(_T, evidence.results[compute])

    return once
