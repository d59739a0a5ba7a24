"""Runs with many threads, with many short processes, and of great length."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.commands import GREENCC, WORKLOADS, Command, output_of, usage_of
from benchmarks.profilers import greencc_run, simulated_meter
from benchmarks.programs import clang
from benchmarks.scale.steps import Steps, check_calls, under_perf


def threads(count: int, folder: Path) -> Steps:
    return _in_turn(*_commands(folder, "threads", count), folder)


def children(count: int, folder: Path) -> Steps:
    return _in_turn(*_commands(folder, "children", count), folder)


def seconds(length: int, folder: Path) -> Steps:
    """The program mostly sleeps, so all three can run at once."""
    plain, counting = _commands(folder, "seconds", length)
    with simulated_meter(), ThreadPoolExecutor() as pool:
        alone, perf = pool.submit(usage_of, plain), pool.submit(under_perf, plain, folder)
        ours = _under_greencc(counting, folder, timers=False)
    return {"The program alone": alone.result(), **ours, **perf.result()}


def _commands(folder: Path, kind: str, size: int) -> tuple[Command, Command]:
    """For the plain build, and for greencc's."""
    plain, counting = folder / "plain", folder / "counting"
    for program, compiler in ((plain, clang()), (counting, GREENCC)):
        output_of(compiler, "-O2", "-pthread", WORKLOADS / "tasks.c", "-o", program)
    return [plain, kind, str(size)], [counting, kind, str(size)]


def _in_turn(plain: Command, counting: Command, folder: Path) -> Steps:
    return {
        "The program alone": usage_of(plain),
        **_under_greencc(counting, folder, timers=True),
        **_under_greencc(counting, folder, timers=False),
        **under_perf(plain, folder),
    }


def _under_greencc(program: Command, folder: Path, timers: bool) -> Steps:
    profile, printed = folder / "run.greencc", folder / "calls"
    used = usage_of(greencc_run(profile, program, timers=timers), printed)
    check_calls(profile, {"work": int(printed.read_text())})
    if timers:
        return {"`greencc run`, with timers": used}
    return {"`greencc run`": used, "The profile": profile.stat().st_size}
