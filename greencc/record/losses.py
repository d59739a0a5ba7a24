"""Warnings about what a recording missed."""

import tempfile
from collections.abc import Iterator

from greencc.record.follower import Sources

_MOST_CREDIBLE_LOSSES = 2**40


def describe_losses(sources: Sources, out_of_room: bool) -> Iterator[str]:
    decoder, counters = sources.decoder, sources.counters
    if sources.sampler and not decoder.names:
        yield (
            "Nothing could be sampled: perf_event_open is refused, and a static or set-user-ID "
            "program loads no timers. Link it dynamically, or see `greencc doctor`."
        )
    if decoder.lost > _MOST_CREDIBLE_LOSSES:
        yield (
            "The program wrote over its samples, so some time is misplaced. "
            "Look for the stray write with -fsanitize=address."
        )
    elif decoder.lost:
        yield (
            f"{decoder.lost} samples or region marks were lost because greencc could not keep up, "
            "so some time is misplaced. Leave it a spare core, use --no-stacks, or mark less often."
        )
    if decoder.regions.unmatched:
        yield (
            f"greencc_end() was called {decoder.regions.unmatched} time(s) with no region open, "
            "and ignored. End each region in the thread that began it."
        )
    if counters and counters.shared:
        yield (
            "A thread or child could not create a file for its counters and shared another's, so "
            "counts may be low. It needs a free descriptor, room in TMPDIR, and to stay the same "
            "user."
        )
    if counters and counters.damaged:
        yield (
            "The program wrote over some of its counters, which are left out. "
            "Look for the stray write with -fsanitize=address."
        )
    if counters and counters.missing:
        yield (
            f"The counts of some threads are missing: {counters.folder.parents[1]} was full, or "
            "their files were too large, wiped or deleted. Set TMPDIR to a larger disk, raise "
            "`ulimit -f`, or look for a stray write with -fsanitize=address."
        )
    for path in sorted(counters.rebuilt) if counters else ():
        yield (
            f"{path} was rebuilt between two of its runs, so one version's counts are left out, "
            "and its samples may be misplaced. Give each version a path of its own."
        )
    if out_of_room:
        yield (
            f"Recording stopped early because {tempfile.gettempdir()} is nearly full, so this "
            "profile is of the run's start only. Set TMPDIR to a larger disk."
        )
