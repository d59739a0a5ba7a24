"""Where the baseline's time goes, as far as that tells which lever may pay."""

import math
import re
from dataclasses import dataclass

from greencc.experiments.tune.bench import Bench
from greencc.profile.calls import call_tree, walk
from greencc.profile.model import Run
from greencc.tracers.request import Tracing

_ALLOCATES = re.compile(
    r"(__libc_|__GI___libc_|_int_)?(malloc|calloc|realloc|c?free|memalign)\b"
    r"|posix_memalign|aligned_alloc|operator (new|delete)"
)
_FEWEST_SAMPLES = 200
_MOST_RUNS = 6


@dataclass(frozen=True)
class Shape:
    """Shares of the program's energy. The defaults make every lever worth a try."""

    own: float = 0.8
    """In the code that the build compiles."""
    allocator: float = 0.1
    plt: float = 0.01
    page_faults: int | None = None
    """A count, which holds however short the run is."""


def baseline_shape(bench: Bench) -> Shape:
    """Profile the baseline, several times over if one run gives too few samples."""
    build = bench.baseline.build
    assert build
    bench.show("Profiling the baseline")
    first = bench.behaviour.profile(build, Tracing.SAMPLE)
    faults = sum(thread.page_faults or 0 for thread in first.threads) or None
    samples = sum(function.samples for function in first.functions)
    if not first.totals.program_joules or samples * _MOST_RUNS < _FEWEST_SAMPLES:
        return Shape(page_faults=faults)
    more = math.ceil(_FEWEST_SAMPLES / samples) - 1
    runs = [first, *(bench.behaviour.profile(build, Tracing.SAMPLE) for _ in range(more))]
    total = sum(run.totals.program_joules for run in runs)
    parts = (_own_allocator_and_plt_joules(run, str(build.program.parent)) for run in runs)
    own, allocator, plt = (sum(joules) / total for joules in zip(*parts, strict=True))
    return Shape(own, allocator, plt, faults)


def _own_allocator_and_plt_joules(run: Run, folder: str) -> tuple[float, float, float]:
    built = {one.id for one in run.objects if one.path.startswith(folder)}
    allocating = {one.id for one in run.functions if _ALLOCATES.match(one.name)}
    paths = (path for path in walk(call_tree(run)) if any(c.function in allocating for c in path))
    return (
        sum(one.joules for one in run.functions if one.object in built),
        sum(path[-1].self_joules for path in paths),
        sum(one.joules for one in run.functions if one.name == "[plt]"),
    )
