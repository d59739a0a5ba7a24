"""Says which part of a run a report shows, and how far to trust its figures."""

import math
from typing import Any

from greencc.base.words import listed, quantity
from greencc.profile.columns import NONE
from greencc.profile.part import WHOLE_RUN, Part, joules_bounds, run_seconds
from greencc.profile.selection import region_label, thread_label
from greencc.reports.view import View

_WHOLE_RUN_KEYS = (
    *(f"energy.{name}_joules" for name in ("total", "idle", "other", "probe", "low", "high")),
    *("counted", "counted_share", "trace", "apart_joules", "by_domain", "power"),
    *("footprint.total", "reasons", "repeats", "ranks"),
)


def name(view: View) -> str | None:
    """Return words such as "0.5 s to 2 s, thread 41 (worker), region parse", or None for a run."""
    if not (part := view.part):
        return None
    run, words = view.whole.run, []
    end = min(part.to_seconds, run_seconds(run))
    if part.from_seconds or part.to_seconds < math.inf or not (part.threads or part.regions):
        shown = f"{end:g}" if end == part.to_seconds else f"{end:.4g}"
        words.append(f"{part.from_seconds:g} s to {shown} s")
    threads = [thread_label(run, position) for position in part.threads or ()]
    for kind, names in (("thread", threads), ("region", _regions(view, part))):
        words += [f"{kind}{'s' * bool(names[1:])} {listed(names)}"] if names else []
    return ", ".join(words)


def _regions(view: View, part: Part) -> list[str]:
    """Return the paths of the part's outermost regions."""
    run, chosen = view.whole.run, part.regions or ()
    outermost = (at for at in chosen if at == NONE or run.regions[at].parent not in chosen)
    return [region_label(run, at) for at in outermost]


def share(view: View) -> float:
    return view.run.totals.program_joules / (view.whole.run.totals.program_joules or 1)


def sentence(view: View) -> str:
    """Return what part a view shows, with its share of the whole."""
    whole = quantity(view.whole.run.totals.program_joules, "J")
    return f"Part of the run: {name(view)}, with {share(view):.1%} of the run's {whole}"


def as_json(view: View) -> dict[str, Any] | None:
    if not (part := view.part):
        return None
    run = view.whole.run
    threads = [None if at == NONE else run.threads[at].tid or None for at in part.threads or ()]
    low, high = joules_bounds(run.timeline, part)
    return {
        "name": name(view),
        "from_seconds": part.from_seconds,
        "to_seconds": min(part.to_seconds, run_seconds(run)),
        "threads": threads or None,
        "regions": _regions(view, part) or None,
        "joules": view.run.totals.program_joules,
        "whole_joules": run.totals.program_joules,
        "share": share(view),
        "low_joules": low,
        "high_joules": high,
        "whole_run_keys": _WHOLE_RUN_KEYS,
        "whole_run_row_keys": WHOLE_RUN,
    }
