"""An experiment's result as text, Markdown, JSON, CSV and a plan."""

import math
from collections import Counter
from pathlib import Path
from typing import TextIO

from greencc.base.names import short_names
from greencc.base.statistics import Summary
from greencc.base.words import listed, quantity
from greencc.core.names import demangle
from greencc.driver.inline_plan import render_plan
from greencc.experiments.tune.result import FINALIST, REFERENCE, TOO_LARGE, Result, Variant
from greencc.experiments.tune.views import Table, method, metric_title, row, sensitivity, write_page
from greencc.reports.as_csv import render_csv
from greencc.reports.comparison import (
    conditions,
    effect,
    effect_headings,
    json_header,
    unit,
)
from greencc.reports.schema import json_text

_NAME_LETTERS = 40


def verdict(result: Result) -> str:
    what, finalists = metric_title(result), result.measured(FINALIST)
    tests = [one.difference for one in finalists if one.difference]
    if best := result.best(FINALIST):
        words = _saving(result, best)
    elif not finalists:
        words = f"No detectable difference: {_why_no_finalist(result)}."
    elif all(test.different for test in tests):
        words = f"More inlining takes more {what} here."
    else:
        worse = ", except for the worse" if any(test.different for test in tests) else ""
        words = f"No detectable difference in {what}{worse}. {sensitivity(result, tests)}"
    if (other := result.best(REFERENCE)) and (not best or other.change < best.change):
        words += f" The best choice needs no plan: {_saving(result, other)}"
    return words


def _why_no_finalist(result: Result) -> str:
    if growths := [result.growth(one) or 0 for one in result.tried if one.rejected == TOO_LARGE]:
        percent = math.ceil(min(growths) * 100)
        return f"nothing fits the size limit, and the smallest needs --max-growth {percent}%"
    return "every variant was rejected" if result.tried else "there is nothing to inline"


def _saving(result: Result, variant: Variant) -> str:
    name = variant.name.capitalize() if variant.role == FINALIST else variant.name
    return (
        f"{name} takes {-variant.change:.1%} less {metric_title(result)} than the baseline, "
        f"with {result.growth(variant):+.1%} code."
    )


def plan_text(result: Result, variant: Variant) -> str:
    names = {rule.callee: demangle(rule.callee) for rule in variant.recipe.rules}
    legend = [f"{symbol} is {name}" for symbol, name in names.items() if name != symbol]
    return render_plan(
        variant.recipe.rules, [*([_saving(result, variant)] * variant.saves), *legend]
    )


def winner(result: Result, objective: str) -> Variant | None:
    """Return the finalist whose plan is kept. The largest code need not save anything."""
    if objective == "size":
        return next(iter(result.measured(FINALIST)), None)
    return result.best(FINALIST)


def write_report(
    file: TextIO, form: str, result: Result, objective: str, plan: Path | None
) -> None:
    """Write the result in the given form. `plan` is where the winner was stored."""
    if form == "json":
        file.write(json_text(_document(result, objective, plan)) + "\n")
    elif form == "csv":
        rows = [row(result, variant) for variant in result.variants]
        file.write(render_csv(rows, conditions(result.comparison).basis))
    else:
        endings = _endings(result, plan)
        write_page(file, form, _table(result), _notes(result), verdict(result), endings)


def _table(result: Result) -> Table:
    """Return the headings, and a row for each build that was measured."""
    effects = effect_headings(result.comparison)
    rows = [_cells(result, one, one.summary) for one in result.variants if one.summary]
    return ["Build", "Mean", "SD", *effects, "Code", "Growth", "Compile"], rows


def _cells(result: Result, variant: Variant, summary: Summary) -> list[str]:
    metric, test = result.comparison.metric, variant.difference
    figures = [quantity(value, unit(metric)) for value in (summary.mean, summary.deviation)]
    figures += effect(test, metric) if test else ["", "", ""]
    size = [f"{variant.code_bytes:,} B", f"{result.growth(variant):+.1%}" if test else ""]
    return [variant.name, *figures, *size, quantity(variant.compile_seconds or 0, "s")]


def _notes(result: Result) -> list[str]:
    causes = Counter(one.rejected for one in result.tried if one.rejected)
    notes = [
        method(result),
        f"The search built {len(result.tried)} variant(s), under a limit of "
        f"{result.limit_bytes:,} bytes of code."
        + "".join(f" Rejected {count}: {cause}." for cause, count in causes.items()),
    ]
    for one in result.measured(FINALIST):
        counted = (one.counted_joules or 0) / (result.baseline.counted_joules or 1) - 1
        names = (demangle(rule.callee) or f"{rule.kind} functions" for rule in one.recipe.rules)
        chosen = listed(short_names(list(dict.fromkeys(names)), _NAME_LETTERS))
        notes.append(f"{one.name.capitalize()} inlines {chosen}: {counted:+.1%} counted energy.")
    left_out = (one for one in result.variants if one.rejected)
    return notes + [f"{one.name} is rejected: {one.rejected}." for one in left_out]


def _endings(result: Result, plan: Path | None) -> list[str]:
    kept = [f"Wrote {plan}. Build with GREENCC_INLINE={plan.absolute()}"] if plan else []
    return kept + [f"warning: {warning}" for warning in result.warnings]


def _document(result: Result, objective: str, plan: Path | None) -> dict[str, object]:
    statistics = {
        one.name: {"summaries": one.summaries, "differences": one.differences}
        for one in result.comparison.candidates
    }
    searched = ("counted_joules", "code_bytes", "rejected")
    return json_header(result.comparison) | {
        "objective": objective,
        "limit_bytes": result.limit_bytes,
        "verdict": verdict(result),
        "winner": (kept := winner(result, objective)) and kept.name,
        "plan": plan and str(plan),
        "variants": [
            row(result, one)
            | {"plan": plan_text(result, one) if one.recipe.rules else None}
            | statistics.get(one.name, {})
            for one in result.variants
        ],
        "tried": [{key: getattr(one, key) for key in searched} for one in result.tried],
        "warnings": result.warnings,
    }
