"""Finds where greencc's build of a package differs from clang's.

Only two things are masked: each side's own CC and CXX, and what the package says varies.
"""

import difflib
import re

from benchmarks.real_builds.observing import (
    BUILD,
    CONFIGURE,
    SAMPLED,
    TESTS,
    TIMERS,
    Observation,
)
from benchmarks.real_builds.packages import Package

EXPORTS = "exports"
ASPECTS = (CONFIGURE, BUILD, EXPORTS, TESTS, SAMPLED, TIMERS)


def differences(package: Package, clang: Observation, ours: Observation) -> dict[str, list[str]]:
    """Return the lines that differ, for each aspect that greencc's build got far enough to show."""
    found = {CONFIGURE: _diff(_answers(clang), _answers(ours))}
    if BUILD in ours.steps:
        found[BUILD] = _diff(_diagnostics(clang), _diagnostics(ours))
    if TESTS in ours.steps:
        found[EXPORTS] = _diff(clang.exports, ours.exports)
        expected = _test_output(package, clang, TESTS)
        for name in (TESTS, SAMPLED, TIMERS):
            found[name] = _diff(expected, _test_output(package, ours, name))
        for name in (SAMPLED, TIMERS):
            if not ours.counted_instructions.get(name):
                found[name].append("+no instruction was counted")
    for name, step in ours.steps.items():
        if step.status:
            tail = step.output.splitlines()[-15:] if name in (CONFIGURE, BUILD) else []
            found[name] = [f"+exit status {step.status}", *tail, *found[name]]
        if found[name]:
            found[name] += ours.messages.get(name, "").splitlines()
    return found


def _diff(expected: list[str], came: list[str]) -> list[str]:
    lines = list(difflib.unified_diff(expected, came, n=0, lineterm=""))[2:]
    return [line for line in lines if not line.startswith("@@")]


def _lines(seen: Observation, text: str) -> list[str]:
    for variable, compiler in zip(("$CC", "$CXX"), seen.compilers, strict=True):
        text = re.sub(rf"{re.escape(compiler)}(?![\w+])", variable, text)
    return text.splitlines()


def _answers(seen: Observation) -> list[str]:
    """config.log begins with a transcript of the probes, and its answers follow that."""
    return [
        f"{name}: {line}"
        for name, text in seen.answers.items()
        for line in _lines(seen, text.rpartition("## Cache variables. ##")[2])
    ]


def _diagnostics(seen: Observation) -> list[str]:
    """Sorted, since parallel jobs finish in any order."""
    lines = _lines(seen, seen.steps[BUILD].output)
    return sorted(line for line in lines if re.search(r"\b(warning|WARNING|error):", line))


def _test_output(package: Package, seen: Observation, step: str) -> list[str]:
    return _lines(seen, re.sub(package.varies, "", seen.steps[step].output))
