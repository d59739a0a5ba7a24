"""The whole profile as JSON. Its keys are a contract: add to them, never rename."""

import json
from dataclasses import asdict
from typing import Any

from greencc.reports import part_summary
from greencc.reports.footprint import footprint
from greencc.reports.formats import Report
from greencc.reports.listings import LISTINGS
from greencc.reports.schema import SCHEMA
from greencc.reports.view import CONFIDENCE, View

_REPEATED = ("wall_seconds", "cpu_seconds", "total_joules", "program_joules", "counted_joules")
_WHOLE_RUN = (
    *(f"energy.{name}_joules" for name in ("total", "idle", "other", "probe", "low", "high")),
    *("intervals.total_joules", "intervals.counted_joules", "footprint.total"),
    *("counted", "trace", "apart_joules", "by_domain", "power", "ranks"),
)
"""The keys that a part of a run leaves as they are, besides some of the rows' keys."""


def summary(view: View) -> dict[str, Any]:
    profile, totals = view.profile, view.run.totals
    intervals = {name: view.interval(name) for name in _REPEATED}
    parts = ("total", "idle", "other", "probe", "program")
    energy = {f"{part}_joules": getattr(totals, f"{part}_joules") for part in parts}
    for prefix, joules in (("", totals.total_joules), ("program_", totals.program_joules)):
        low, high = profile.model.range_of(joules) if profile.model else (None, None)
        energy |= {f"{prefix}low_joules": low, f"{prefix}high_joules": high}
    return {
        "schema": SCHEMA,
        "command": profile.command,
        "started_at": totals.started_at,
        "exit_code": totals.exit_code,
        "wall_seconds": totals.wall_seconds,
        "cpu_seconds": totals.cpu_seconds,
        **profile.as_json(
            "tracer", "sampler", "meter", "basis", "domains", "idle", "model", "machine", "commit"
        ),
        "energy": energy,
        "counted": {
            "instructions": totals.counted_instructions,
            "joules": totals.counted_joules,
            "cost_table": profile.cost_table,
        },
        "counted_share": view.counted_share(),
        "trace": profile.trace and asdict(profile.trace) | {"covered_share": view.covered_share()},
        "apart_joules": view.apart(),
        "partial": profile.partial,
        "part": part_summary.as_json(view, _WHOLE_RUN),
        "per": view.per_unit(),
        "intervals": {"confidence": CONFIDENCE} | intervals if len(profile.runs) > 1 else None,
        "warnings": profile.warnings,
        "notices": [vars(notice) for notice in profile.warnings],
    }


def render_json(report: Report) -> str:
    view, run = report.view, report.view.run
    document: dict[str, Any] = summary(view) | {
        f"{by}s": list(table.rows_of(view)[: report.top]) for by, table in LISTINGS.items()
    }
    if view.part:
        document["part"]["whole_run_keys"] += [
            f"{by}s.{key}"
            for by in LISTINGS
            for row in document[f"{by}s"][:1]
            for key in row
            if key in part_summary.WHOLE_RUN_COLUMNS and f"{by}s" not in _WHOLE_RUN
        ]
    document["by_domain"] = [asdict(domain) for domain in run.domains]
    document["power"] = [asdict(span) for span in run.power]
    if report.rates:
        document["footprint"] = footprint(view, report.rates)
    members = (f' "{key}": {_value(value)}' for key, value in document.items())
    return "{\n" + ",\n".join(members) + "\n}\n"


def _value(value: object) -> str:
    """Return JSON with a line for each row of a table. `indent` would take many times as long."""
    if isinstance(value, list) and value:
        return "[\n  " + ",\n  ".join(map(json.dumps, value)) + "\n ]"
    return json.dumps(value, indent=1).replace("\n", "\n ")
