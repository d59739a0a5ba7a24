"""How quick the HTML report is in headless Chromium, for a made-up profile of many functions.

The profile's joules are random numbers: only the times and the size mean anything.
"""

import argparse
import random
import shutil
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.browser import chromium
from benchmarks.commands import GREENCC, usage_of
from greencc.attribute.sources import add_sources
from greencc.profile import model
from greencc.profile.header import Basis, Machine, ModelInput, PowerModel
from greencc.profile.store import write_profile
from greencc.tracers.request import Tracing

LOAD_LIMIT_SECONDS = 3.0
ACTION_LIMIT_SECONDS = 0.2
_SPANS, _THREADS = 200, 4
_ACTIONS = {
    "sort by name": "page.go({sort: 'name'})",
    "search": "page.go({search: 'solve1'})",
    "clear the search": "page.go({search: '', sort: ''})",
    "scroll": "byId('table').scrollTop = 5e5",
    "zoom and show code": "page.stacks.graph.caller.enter(2)",
    "zoom out": "byId('unzoom').click()",
    "choose a span": "page.go({from: 0.25, to: 0.75})",
    "choose a thread": "byId('lane-names').firstChild.click()",
    "the whole run": "byId('whole').click()",
    "all lines": "page.go({table: 'line'})",
}


def made_up_profile(functions: int, folder: Path) -> model.Profile:
    """Each function has a frame in a random tree, two blocks of four instructions, and a time."""
    chance = random.Random(1)
    run = model.Run(model.Totals(0, 0, 1, 1, 0, 0, 0, 0, 0, None, None))
    run.objects.append(model.Object(0, str(folder / "app"), None, True))
    blocks: list[model.Block] = []
    instructions: list[model.Instruction] = []
    timeline: list[model.Activity] = []
    run.threads = [model.Thread(1, tid, "app", 0, 0.0, 0.0) for tid in range(1, _THREADS + 1)]
    for id in range(functions):
        file, line = str(folder / f"part{id // 500}.cpp"), id % 500 * 3 + 1
        name = f"app::Solver<std::vector<int, std::allocator<int> > >::solve{id}(int, double)"
        joules, address = chance.paretovariate(1.2) / 1000, 0x1000 + 32 * id
        with open(file, "a") as source:
            source.write(f"int solve{id}(int n, double x) {{\n  return step(n) * x;\n}}\n")
        run.functions.append(
            model.Function(id, 0, name, None, address, file, line, 1, samples=1, joules=joules)
        )
        parent = chance.randrange(id) if id else None
        run.frames.append(model.Frame(id, parent, id, file, line + 1, 1, joules))
        span, thread = id * _SPANS // functions, id % _THREADS
        times = span / _SPANS, (span + 1) / _SPANS
        timeline.append(model.Activity(*times, thread, None, id, id, 1, 1 / functions, joules))
        run.threads[thread].joules += joules
        for half in (0, 1):
            block, start, place = len(blocks), address + 16 * half, (file, line + half)
            blocks.append(model.Block(block, id, start, 16, 4, 0, 1, 0, joules / 2, *place))
            instructions += [
                model.Instruction(block, at, "add eax, 1", False, 1, *place, 0, joules / 8, *place)
                for at in range(start, start + 16, 4)
            ]
    run.timeline += timeline
    run.blocks += blocks
    run.instructions += instructions
    run.totals.total_joules = run.totals.program_joules = sum(f.joules for f in run.functions)
    add_sources(run, [0] * len(run.objects))
    watts = run.totals.total_joules
    return model.Profile(
        *(["app"], str(folder), Tracing.SAMPLE, "timers", "model", Basis.MODELLED),
        domains=[],
        idle=None,
        model=PowerModel("made up", watts, watts, watts, False, ModelInput.CPU_TIME),
        cost_table=None,
        machine=Machine(),
        warnings=[],
        runs=[run],
    )


def time_page(page: Path) -> dict[str, tuple[float, float]]:
    """Wall and CPU seconds until each step is painted, in a new browser, so nothing is warm."""
    seconds = {}
    with chromium() as browser:
        for name, script in {"load": None, **_ACTIONS}.items():
            busy, start = browser.busy_seconds() if script else 0, time.perf_counter()
            if script:
                browser.evaluate(script)
            else:
                browser.open(page)
            seconds[name] = (time.perf_counter() - start, browser.busy_seconds() - busy)
        if errors := browser.errors():
            raise SystemExit(f"the page failed: {errors}")
    return seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--functions", type=int, default=50_000)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    if not shutil.which("chromium"):
        raise SystemExit("this needs chromium on PATH")
    with tempfile.TemporaryDirectory() as scratch:
        profile, page = Path(scratch, "app.greencc"), Path(scratch, "app.html")
        write_profile(made_up_profile(options.functions, Path(scratch)), profile)
        used = usage_of([GREENCC, "report", profile, "--format", "html"], page)
        print(
            f"{options.functions:,} functions: {page.stat().st_size / 1e6:.1f} MB, written in "
            f"{used.wall_seconds:.1f} s wall, {used.cpu_seconds:.1f} s CPU"
        )
        rounds = [time_page(page) for _ in range(options.rounds)]
    slow = False
    for name in rounds[0]:
        wall, cpu = (statistics.median(times[name][clock] for times in rounds) for clock in (0, 1))
        print(f"{name:>18}: {wall * 1e3:5.0f} ms wall, {cpu * 1e3:5.0f} ms CPU (medians)")
        slow |= wall > (LOAD_LIMIT_SECONDS if name == "load" else ACTION_LIMIT_SECONDS)
    return int(slow)


if __name__ == "__main__":
    raise SystemExit(main())
