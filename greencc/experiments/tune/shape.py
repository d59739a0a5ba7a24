"""Where the baseline's time goes, as far as that tells which lever may pay."""

import re
from dataclasses import dataclass

from greencc.experiments.tune.bench import Bench
from greencc.profile.calls import call_tree, walk
from greencc.tracers.request import Tracing

_ALLOCATES = re.compile(
    r"(__libc_|__GI___libc_|_int_)?(malloc|calloc|realloc|c?free|memalign)\b"
    r"|posix_memalign|aligned_alloc|operator (new|delete)"
)
_FEWEST_SAMPLES = 200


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
    assert bench.baseline.build
    bench.show("Profiling the baseline")
    run = bench.behaviour.profile(bench.baseline.build, Tracing.SAMPLE)
    total = run.totals.program_joules
    faults = sum(thread.page_faults or 0 for thread in run.threads) or None
    if not total or sum(function.samples for function in run.functions) < _FEWEST_SAMPLES:
        return Shape(page_faults=faults)
    folder = str(bench.baseline.build.program.parent)
    built = {one.id for one in run.objects if one.path.startswith(folder)}
    allocating = {one.id for one in run.functions if _ALLOCATES.match(one.name)}
    paths = (path for path in walk(call_tree(run)) if any(c.function in allocating for c in path))
    return Shape(
        own=sum(one.joules for one in run.functions if one.object in built) / total,
        allocator=sum(path[-1].self_joules for path in paths) / total,
        plt=sum(one.joules for one in run.functions if one.name == "[plt]") / total,
        page_faults=faults,
    )
