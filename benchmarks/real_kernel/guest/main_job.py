"""The main job on AArch64, as an ordinary user."""

import json
import re
from collections import Counter
from pathlib import Path

from benchmarks.real_kernel.guest.steps import (
    expect,
    install_plugin,
    profile_of,
    run_steps,
    set_paranoid,
    shell,
)

_HERE = Path(__file__).parent
_DEBIANS_PARANOID = 3
_SAMPLERS = {_DEBIANS_PARANOID: "timers", 2: "perf_event", 1: "perf_event"}
# The safe ways to fill the first rows of the board, summed over one row to all.
_QUEENS, _PLACEMENTS = 11, 166_925
_CALLERS = {
    "plain_leaf": "main;outer;inner",
    "sized_leaf": "main;sized_frame",
    "sorting_leaf": "main;.*qsort.*;compare",
    "handler_leaf": "main;signals_itself;.*;on_signal",
    "thread_leaf": "start_thread;(.*;)?in_thread",
}


def compiles() -> None:
    """Compile with greencc and the guest's clang"""
    install_plugin()
    shell("greencc -O2 -g -pthread /checkout/samples/nqueens/nqueens.c -o nqueens")
    expect(shell(f"./nqueens {_QUEENS}") == "11 queens: 2680 solutions\n", "nqueens is right")
    signing = "-mbranch-protection=standard"
    shell(f"greencc -O2 -g -pthread {signing} {_HERE}/known_stacks.c -o known_stacks")


def counts() -> None:
    """Run, report and annotate, with Debian's own settings"""
    profile = profile_of(f"./nqueens {_QUEENS} 3")
    calls = {row["name"]: row["calls"] for row in profile["functions"]}
    found = calls["main"], calls["work"], calls["count_solutions"]
    expect(found == (1, 3, _PLACEMENTS), f"main, work and count_solutions are called {found} times")
    expect(profile["basis"] == "modelled", f"the energy is {profile['basis']}")
    expect("count_solutions" in shell("greencc report"), "the report names count_solutions")
    listing = shell("greencc annotate count_solutions")
    expect("safe &= safe - 1" in listing and " ret" in listing, "annotate has source and assembly")


def _stacks() -> Counter[str]:
    lines = (line.rpartition(" ") for line in shell("greencc report --format folded").splitlines())
    return Counter({stack: int(nanojoules) for stack, _, nanojoules in lines})


def _matching(stacks: Counter[str], pattern: str) -> Counter[str]:
    return Counter({stack: cost for stack, cost in stacks.items() if re.search(pattern, stack)})


def _expect_callers(stacks: Counter[str], leaf: str, true_stack: str) -> None:
    found = _matching(stacks, re.escape(leaf))
    wrong = found - _matching(found, true_stack)
    right = 1 - wrong.total() / found.total() if found else 0
    instead = "".join(f", and not {stack}" for stack, _ in wrong.most_common(1))
    expect(right > 0.95, f"{right:.0%} of {leaf} has its true callers{instead}")


def samples() -> None:
    """Sample stacks with signed return addresses, at each perf_event_paranoid"""
    for level, sampler in _SAMPLERS.items():
        set_paranoid(level)
        profile = profile_of("./known_stacks")
        expect(profile["sampler"] == sampler, f"at {level}, {profile['sampler']} samples")
        stacks = _stacks()
        for leaf, callers in _CALLERS.items():
            _expect_callers(stacks, leaf, f";{callers};{leaf}")
        # The kernel returns from a signal through the vDSO too.
        clocks = stacks - _matching(stacks, "on_signal")
        _expect_callers(clocks, "[vdso]", r"main;reads_clock;[^;]*clock_gettime[^;]*;\[vdso\]$")
        _expect_callers(stacks, "getrandom", r"main;enters_kernel;[^;]*getrandom")
        kernels = _matching(stacks, r"getrandom.*\[kernel\]").total()
        share = kernels / _matching(stacks, "enters_kernel").total()
        expect(share > 0.9, f"{share:.0%} of enters_kernel is the kernel's")
        cut = _matching(stacks, r"\[unknown callers\]").total() / stacks.total()
        expect(cut < 0.02, f"{cut:.1%} of the energy has unknown callers")
        joules = [row["joules"] for row in profile["functions"] if row["name"] in _CALLERS]
        spread = max(joules) / min(joules)
        expect(spread < 1.25, f"the costliest of five equal leaves is {spread:.2f} times the least")


def events() -> None:
    """Model energy from the emulated PMU, beside `perf stat`"""
    command = "./nqueens 13 3"
    for level, modes in ((2, "u"), (1, "uk")):
        set_paranoid(level)
        for weights in ({"instructions": 2.0}, {"cycles": 1.0, "instructions": 0.5}):
            model = {"name": "emulated", "nanojoules": weights, "low_factor": 1, "high_factor": 1}
            Path("/tmp/model.json").write_text(json.dumps({"format": 1, **model}))
            profile = profile_of(f"--meter events:/tmp/model.json {command}")
            names = ",".join(f"{event}:{modes}" for event in weights)
            rows = shell(f"perf stat -x, -e {names} {command} 2>&1 >/dev/null").splitlines()
            totals = (int(row.partition(",")[0]) for row in rows)
            joules = sum(n * w for n, w in zip(totals, weights.values(), strict=True)) / 1e9
            ratio = profile["energy"]["total_joules"] / joules
            expect(
                abs(ratio - 1) < 0.05, f"{names} give {ratio:.3f} of the joules of perf's counts"
            )


if __name__ == "__main__":
    run_steps(compiles, counts, samples, events)
