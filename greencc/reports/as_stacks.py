"""The call tree as weighted stacks: folded for flame-graph scripts, and for speedscope."""

import json
from collections.abc import Iterator
from typing import Any

from greencc.base.release import __version__
from greencc.base.words import printable
from greencc.profile.calls import call_tree, walk
from greencc.profile.model import Function, Run
from greencc.reports import overview
from greencc.reports.formats import Report
from greencc.reports.nanojoules import Nanojoules

_SPEEDSCOPE_SCHEMA = "https://www.speedscope.app/file-format-schema.json"


def render_folded(report: Report) -> str:
    """Return folded stacks. They have no header, so a root frame names the unit and the basis."""
    view = report.view
    root = _folded_name(f"[nJ, {overview.share_basis(view)}]")
    names = [_folded_name(function.name) for function in view.run.functions]
    return "".join(
        f"{root};{';'.join(names[function] for function in stack)} {weight}\n"
        for stack, weight in _stacks(view.run)
    )


def _folded_name(name: str) -> str:
    return printable(name).replace(";", ":")


def render_speedscope(report: Report) -> str:
    view, stacks = report.view, list(_stacks(report.view.run))
    weights = [weight for _, weight in stacks]
    profile = {
        "type": "sampled",
        # speedscope has units only for time and size.
        "name": printable(f"nJ, {overview.share_basis(view)}"),
        "unit": "none",
        "startValue": 0,
        "endValue": sum(weights),
        "samples": [stack for stack, _ in stacks],
        "weights": weights,
    }
    document = {
        "$schema": _SPEEDSCOPE_SCHEMA,
        "name": printable(overview.title(view)),
        "exporter": f"greencc@{__version__}",
        "shared": {"frames": [_frame(function) for function in view.run.functions]},
        "profiles": [profile],
    }
    return json.dumps(document, separators=(",", ":")) + "\n"


def _frame(function: Function) -> dict[str, Any]:
    """Return a speedscope frame. Its schema has no null, so what is unknown is left out."""
    place = {"file": printable(function.file or ""), "line": function.line}
    return {"name": printable(function.name)} | {key: v for key, v in place.items() if v}


def _stacks(run: Run) -> Iterator[tuple[list[int], int]]:
    """Yield each stack's function ids, outermost first, and the innermost's own nanojoules."""
    nanojoules = Nanojoules()
    for path in walk(call_tree(run)):
        if weight := nanojoules.take(path[-1].self_joules):
            yield [call.function or 0 for call in path], weight
