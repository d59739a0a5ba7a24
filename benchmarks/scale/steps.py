"""What the axes share: their kind of result, the check on counts, and perf as a peer."""

from collections.abc import Mapping
from pathlib import Path

from benchmarks.commands import Command, Usage, usage_of
from benchmarks.profilers import perf_record, perf_report
from greencc.profile.store import read_profile

Steps = dict[str, Usage | int]
"""By the label of a row: what a command used, or a file's size in bytes."""


def check_calls(profile: Path, expected: Mapping[str, int]) -> None:
    functions = read_profile(profile, ["functions"]).runs[0].functions
    counted = {function.name: function.calls for function in functions}
    for name, calls in expected.items():
        if counted.get(name) != calls:
            raise SystemExit(f"{name} was called {calls} times; greencc says {counted.get(name)}")


def under_perf(program: Command, folder: Path) -> Steps:
    data = folder / "perf.data"
    used = usage_of(perf_record(data, program, stacks=True)).then(usage_of(perf_report(data)))
    return {
        "`perf record` with stacks, and `perf report`": used,
        "`perf.data`": data.stat().st_size,
    }
