"""What the page's scripts read: the whole run by column. They add up every figure from it."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from greencc.base.arrays import distinct
from greencc.base.errors import BadUsage
from greencc.base.words import count, printable
from greencc.profile import part_limits
from greencc.profile.calls import users_functions
from greencc.profile.columns import NONE, Texts
from greencc.profile.model import KERNEL, Run
from greencc.profile.part import block_factors, with_every_row_named
from greencc.profile.selection import Selection, find_part
from greencc.reports import overview
from greencc.reports.html.kit.one_file import Packed
from greencc.reports.html.listed import Listed
from greencc.reports.html.meanings import NAMES
from greencc.reports.html.places import Lines, Places
from greencc.reports.html.repeats import repeats_data
from greencc.reports.source import SourceTree
from greencc.reports.view import CONFIDENCE, View


def page_data(shown: View, by: str, tree: SourceTree | None, findings: Lines) -> dict[str, Any]:
    """The page holds the whole run, and opens on the view's part. Unknown is NONE in a column."""
    view, part = shown.whole, shown.part
    run, listed = with_every_row_named(view.run), Listed(view, by)
    places = Places(run, {"finding": findings, "reason": listed.reason_lines()})
    return {
        "joules": run.totals.program_joules,
        "units": view.units,
        "objects": [printable(os.path.basename(binary.path)) for binary in run.objects],
        "functions": _functions(view, run) | {"place": places.of["function"]},
        "frames": _columns(run.frames, "parent function samples", "joules")
        | {"place": places.of["frame"]},
        "blocks": _blocks(run),
        **places.data(view.profile.folder, tree),
        "timeline": _timeline(run) | {"refusal": _why_no_parts(view)},
        "partLimits": _part_limits(view),
        "repeats": repeats_data(view, run),
        "confidence": f"{CONFIDENCE:.0%}",
        "power": _power(run),
        **listed.data(places.of["reason"]),
        "findings": places.of["finding"],
        "meanings": NAMES,
        "firstTable": by,
        "firstPart": part
        and {
            "from": part.from_seconds,
            "to": part.to_seconds,  # infinity is written as null
            "thread": part.threads and ",".join(map(str, part.threads)),
            "region": part.regions and ",".join(map(str, part.regions)),
        },
    }


def _columns(rows: Sequence[Any], whole: str, real: str) -> dict[str, Any]:
    def column(name: str, kind: type) -> np.ndarray:
        values = list(map(attrgetter(name), rows))
        return np.array(
            [NONE if v is None else v for v in values] if None in values else values, kind
        )

    kinds = dict.fromkeys(whole.split(), int) | dict.fromkeys(real.split(), float)
    return {name: column(name, kind) for name, kind in kinds.items()}


def _flags(values: Iterable[object]) -> np.ndarray:
    return np.fromiter(map(bool, values), bool)


def _functions(view: View, run: Run) -> dict[str, Any]:
    functions, margins = run.functions, view.function_margins()
    return _columns(functions, "object address samples", "calls joules traced_joules") | {
        "name": Packed(Texts.of(printable(function.name) for function in functions)),
        "user": users_functions(run),
        "kernel": _flags(f.name == KERNEL and f.object is None for f in functions),
        "inexact": _flags(function.inexact for function in functions),
        "margin": np.array([margins.get((f.name, f.address), 0) for f in functions], float)
        if margins
        else None,
    }


def _blocks(run: Run) -> dict[str, np.ndarray]:
    names = ("function", "address", "count", "samples", "joules", "traced_joules")
    return {name: run.blocks.column(name) for name in names} | block_factors(run)._asdict()


def _timeline(run: Run) -> dict[str, Any]:
    rows = run.timeline
    starts = distinct(rows.column("start_seconds"))
    spans, ends = starts.searchsorted(rows.column("start_seconds")), np.zeros(len(starts))
    ends[spans] = rows.column("end_seconds")
    names = ("thread", "region", "function", "frame", "block", "samples", "cpu_seconds", "joules")
    return {"starts": starts, "ends": ends, "span": spans} | {n: rows.column(n) for n in names}


def _why_no_parts(view: View) -> str | None:
    try:
        find_part(view.profile, view.run, Selection())
    except BadUsage as refusal:
        return f"No part can be chosen: {refusal.cause}."
    return None


def _part_limits(view: View) -> dict[str, Any]:
    notices = part_limits.timeline_limits(view.profile, view.run, view.domain)
    always = [f"{notice.cause}." for notice in notices]
    if view.unit:
        always.append(f"Its figures are divided by the whole run's {count(view.units)} units.")
    return {
        "always": list(map(printable, always)),
        "enoughSamples": 0 if view.run.totals.traced_seconds else part_limits.ENOUGH_SAMPLES,
        "worthAWord": part_limits.WORTH_A_WORD,
        "rough": part_limits.ROUGH,
    }


def _power(run: Run) -> list[dict[str, Any]]:
    series = defaultdict(list)
    several = len({span.socket for span in run.power} - {None}) > 1
    for span in sorted(run.power, key=attrgetter("start_seconds")):
        if span.end_seconds > span.start_seconds:
            socket = f" {span.socket}" if several and span.socket is not None else ""
            series[overview.domain_name(span.domain) + socket].append(span)
    return [
        {"name": printable(name)} | _columns(spans, "", "start_seconds end_seconds joules")
        for name, spans in series.items()
    ]
