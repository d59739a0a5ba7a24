"""Says which part of a run a report shows, and how far to trust its figures."""

import math
from collections.abc import Iterable
from dataclasses import fields
from typing import Any

from greencc.base.words import listed, quantity
from greencc.profile.columns import NONE
from greencc.profile.model import SimulatedCost
from greencc.profile.part import Part, joules_bounds, run_seconds, span_seconds
from greencc.profile.selection import region_label, thread_label
from greencc.reports.view import View

WHOLE_RUN_COLUMNS = {
    *("calls", "count", "traced", "instructions", "counted_instructions", "counted_joules"),
    *("entries", "seconds", "wakeups", "context_switches", "page_faults", "traced_seconds"),
    *("total_joules", "idle_joules", "other_joules", "probe_joules", "counted_share", "reason"),
    *(field.name for field in fields(SimulatedCost) if field.type is float),
}
"""The keys of rows that cannot be cut by time, and so have the whole run's values in a part."""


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
    whole = quantity(view.whole.run.totals.program_joules * view.units, "J")
    cpu = quantity(view.run.totals.cpu_seconds * view.units, "s")
    amount = f"{share(view):.1%} of the run's {whole}, in {cpu} CPU"
    return f"Part of the run: {name(view)}, with {amount}"


def cut_note(view: View) -> str | None:
    """Return a sentence on the part's ends, if they fall inside spans that have energy."""
    if not view.part:
        return None
    low, high = (quantity(its, "J") for its in joules_bounds(view.whole.run.timeline, view.part))
    span = quantity(span_seconds(view.whole.run), "s")
    said = f"Time is kept in spans of {span}, and the part ends inside a span"
    return f"{said}, so its energy is between {low} and {high}." if low != high else None


def as_json(view: View, whole_run_keys: Iterable[str]) -> dict[str, Any] | None:
    """Describe the part. `whole_run_keys` are the document's keys that cover the whole run."""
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
        "span_seconds": span_seconds(run),
        "samples": sum(function.samples for function in view.run.functions),
        "whole_run_keys": list(whole_run_keys),
    }
