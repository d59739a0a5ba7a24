"""Finds the part of a run that a user asks for, by times, threads and the names of regions."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from greencc.base.errors import BadUsage
from greencc.base.words import listed, printable
from greencc.profile.columns import NONE
from greencc.profile.combine import task_order
from greencc.profile.model import Profile, Run, Thread
from greencc.profile.part import Part, narrowed, run_seconds, weights
from greencc.profile.units import region_path
from greencc.tracers.request import Tracing

NOT_SAMPLED, OUTSIDE = "[not sampled]", "[outside]"
"""What reports call the energy that is in no thread, and that which is in no region."""
_MOST_LISTED = 8
_RANK_SUFFIX = re.compile(r" \(rank \d+\)$")


@dataclass(frozen=True)
class Selection:
    """What `--from`, `--to`, `--thread` and `--region` say. It is false if they say nothing."""

    from_seconds: float | None = None
    to_seconds: float | None = None
    threads: Sequence[int | str] = ()
    """Ids, names or start functions."""
    regions: Sequence[str] = ()
    """Names, or paths such as `parse/lex`."""

    def __bool__(self) -> bool:
        return self.cuts_time or bool(self.threads or self.regions)

    @property
    def cuts_time(self) -> bool:
        return self.from_seconds is not None or self.to_seconds is not None


def find_part(profile: Profile, run: Run, selection: Selection) -> Part:
    """Return the part of the profile's mean run, or raise an error that says what the run has."""
    _require_timeline(profile, run)
    threads = {at for word in selection.threads for at in _threads(run, str(word))}
    regions = {at for name in selection.regions for at in _regions(run, name)}
    part = Part(
        *_times(run, selection), tuple(sorted(threads)) or None, tuple(sorted(regions)) or None
    )
    rows = run.timeline
    if not weights(rows, part) @ (rows.column("joules") + rows.column("cpu_seconds")):
        raise _empty(run, part)
    return part


def in_each_repeat(profile: Profile, mean: Run, part: Part) -> list[Run]:
    """Return the same part of each repeat, without its machine code."""

    def matched(chosen: tuple[int, ...] | None, in_mean: list[int]) -> tuple[int, ...] | None:
        wanted = set(chosen or ())
        return chosen and tuple(
            at for at, its in (*enumerate(in_mean), (NONE, NONE)) if its in wanted
        )

    return [
        narrowed(
            replace(run, blocks=run.blocks[:0], instructions=run.instructions[:0]),
            replace(
                part, threads=matched(part.threads, threads), regions=matched(part.regions, regions)
            ),
        )
        for run, (threads, regions) in zip(
            profile.runs, positions_in_mean(profile, mean), strict=True
        )
    ]


def positions_in_mean(profile: Profile, mean: Run) -> Iterator[tuple[list[int], list[int]]]:
    """Yield for each repeat where its threads, and its regions, are in the mean run.

    Threads are matched by the order in which they started, and regions by path.
    """
    if len(profile.runs) == 1:  # in a merged job, two hosts' threads may have the same ids
        yield list(range(len(mean.threads))), list(range(len(mean.regions)))
        return
    threads: dict[object, int] = {}
    regions = {region_path(mean, region.id): region.id for region in mean.regions}
    for run in profile.runs:
        order = task_order(run)
        yield (
            [threads.setdefault(order[its.pid, its.tid], len(threads)) for its in run.threads],
            [regions[region_path(run, its.id)] for its in run.regions],
        )


def require_countable(run: Run, selection: Selection, part: Part, per: str) -> None:
    """Refuse to divide a part's energy by work that may have been done outside it."""
    named = [r.id for r in run.regions if per in (r.name, region_path(run, r.id))]
    if named and not (selection.cuts_time or part.threads) and {*named} <= {*(part.regions or ())}:
        return
    raise BadUsage(
        printable(f"--per {per} is counted over the whole run, and not in this part"),
        "give --per the number in this part, or choose only a --region that holds the --per region",
    )


def _require_timeline(profile: Profile, run: Run) -> None:
    if not run.timeline:
        raise BadUsage(
            "this profile has no timeline, since an earlier greencc recorded all or some of it",
            "record it again to look at a part of the run",
        )
    if (run.timeline.column("function") != NONE).any():
        return
    if profile.sampler and profile.tracer != Tracing.PT:
        raise BadUsage(
            "no sample fell in this run, so its energy has no time, thread or region",
            "record a longer run",
        )
    raise BadUsage(
        f"a profile of --tracer {profile.tracer} does not keep when its functions ran",
        f"record it with `greencc run --tracer {Tracing.SAMPLE}` to look at a part of the run",
    )


def _times(run: Run, selection: Selection) -> tuple[float, float]:
    start, end = selection.from_seconds or 0.0, selection.to_seconds
    end, length = math.inf if end is None else end, run_seconds(run)
    remedy = f"choose seconds from 0 to {length:.4g}, when the run ends"
    if not 0 <= start < length:
        raise BadUsage(f"--from {start:g} is not within the run", remedy)
    if not start < end:
        raise BadUsage(f"--to {end:g} is not after --from {start:g}", remedy)
    return start, end


def main_thread(run: Run, thread: Thread) -> Thread:
    """Return the main thread of a thread's process, or the thread itself if that has no row."""
    mains = (other for other in run.threads if other.tid == thread.pid != 0)
    return next((main for main in mains if main.rank == thread.rank), thread)


def thread_label(run: Run, position: int) -> str:
    """Return a thread's id, with its name or the function that it started in."""
    if position == NONE:
        return NOT_SAMPLED
    thread = run.threads[position]
    main = main_thread(run, thread)
    inherits = thread is not main and thread.name == main.name
    name = (inherits and thread.start_function) or thread.name
    return f"{thread.tid} ({name})" if thread.tid and name else name or str(thread.tid)


def region_label(run: Run, region: int) -> str:
    return OUTSIDE if region == NONE else region_path(run, region)


def _threads(run: Run, word: str) -> list[int]:
    if word == NOT_SAMPLED:
        return [NONE]
    found = [at for at, thread in enumerate(run.threads) if thread.tid and word == str(thread.tid)]
    found = found or [at for at, its in enumerate(run.threads) if _is_among(word, _names(its))]
    if found:
        return found
    costliest = sorted(range(len(run.threads)), key=lambda at: -run.threads[at].joules)
    known = [thread_label(run, at) for at in costliest[:_MOST_LISTED]]
    known += [""] * (len(costliest) - len(known))
    raise BadUsage(
        f"this run has no thread {_as_shown(word)}",
        printable(f"it has {listed(known, _MOST_LISTED)}, which `--by thread` lists"),
    )


def _names(thread: Thread) -> Iterable[str]:
    name, start = thread.name or "", thread.start_function or ""
    return filter(None, (name, _RANK_SUFFIX.sub("", name), start, start.partition("(")[0]))


def _is_among(word: str, names: Iterable[str]) -> bool:
    """A name may be given as the program had it, or as a report spells it out."""
    return not {printable(word), _as_shown(word)}.isdisjoint(map(printable, names))


def _as_shown(word: str) -> str:
    """A name's bytes that were not UTF-8 were replaced when it was recorded."""
    return printable(word.encode(errors="surrogateescape").decode(errors="replace"))


def _regions(run: Run, name: str) -> list[int]:
    """Return the regions that have this name or path, and those inside them."""
    found: set[int] = set()
    for region in run.regions:  # a parent always comes before its children
        if region.parent in found or _is_among(name, (region.name, region_path(run, region.id))):
            found.add(region.id)
    if found or name == OUTSIDE:
        return sorted(found) or [NONE]
    known = listed([region_path(run, region.id) for region in run.regions] or [""], _MOST_LISTED)
    raise BadUsage(
        f"this run has no region {_as_shown(name)}",
        printable(f"it has {known}, which `--by region` lists")
        if run.regions
        else "it has none, so mark one with greencc_begin() and greencc_end() from <greencc.h>",
    )


def _empty(run: Run, part: Part) -> BadUsage:
    """Say when the chosen threads and regions did run, or else which regions the threads have."""
    rows = run.timeline
    busy = rows.take(rows.column("joules") + rows.column("cpu_seconds") > 0)
    ever = busy.take(weights(busy, Part(threads=part.threads, regions=part.regions)) > 0)
    cause = "nothing was sampled in this part of the run"
    if not ever:
        if part.threads and part.regions:
            its = busy.column("region")[weights(busy, Part(threads=part.threads)) > 0]
            if names := [region_label(run, region) for region in sorted(set(its.tolist()))]:
                return BadUsage(
                    cause, printable(f"that thread ran in {listed(names, _MOST_LISTED)}")
                )
        return BadUsage(cause, "`--by thread` and `--by region` list those that have energy")
    starts, ends = ever.column("start_seconds"), ever.column("end_seconds")
    before, after = ends[starts < part.from_seconds], starts[starts >= part.from_seconds]
    sides = [f"from {starts.min():.4g} to {before.max():.4g} s"] if len(before) else []
    sides += [f"from {after.min():.4g} to {ends.max():.4g} s"] if len(after) else []
    who = "the program" if part.threads is part.regions is None else "what you chose"
    return BadUsage(cause, f"{who} ran {' and '.join(sides)}")
