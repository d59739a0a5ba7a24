"""An experiment's result as text, Markdown, JSON, CSV and a plan."""

import math
from collections import Counter
from pathlib import Path
from typing import TextIO

from greencc.base.names import short_names
from greencc.base.statistics import POWER, Summary
from greencc.base.words import listed, quantity
from greencc.core.names import demangle
from greencc.driver.inline_plan import render_plan
from greencc.experiments.inline.result import FINALIST, REFERENCE, TOO_LARGE, Result, Variant
from greencc.reports import markdown
from greencc.reports.as_csv import render_csv
from greencc.reports.comparison import (
    basis,
    conditions,
    effect,
    effect_headings,
    json_header,
    title,
    unit,
    why_it_ended,
)
from greencc.reports.schema import json_text
from greencc.reports.tables import Row
from greencc.reports.terminal import Page

FORMATS = ("text", "markdown", "json", "csv")
_NAME_LETTERS = 40


def metric_title(result: Result) -> str:
    return title(result.comparison.metric, conditions(result.comparison))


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
        mean = result.baseline.summary.mean if result.baseline.summary else 0
        least = min(test.detectable for test in tests) / (mean or 1)
        worse = ", except for the worse" if any(test.different for test in tests) else ""
        words = (
            f"No detectable difference in {what}{worse}. "
            f"These runs would find one of {least:.1%} or more, {POWER:.0%} of the time."
        )
    if (other := result.best(REFERENCE)) and (not best or _change(other) < _change(best)):
        words += f" The best choice needs no plan: {_saving(result, other)}"
    return words


def _why_no_finalist(result: Result) -> str:
    if growths := [result.growth(one) or 0 for one in result.tried if one.rejected == TOO_LARGE]:
        percent = math.ceil(min(growths) * 100)
        return f"nothing fits the size limit, and the smallest needs --max-growth {percent}%"
    return "every variant was rejected" if result.tried else "there is nothing to inline"


def _change(variant: Variant) -> float:
    return (variant.difference and variant.difference.relative_change) or 0


def _saving(result: Result, variant: Variant) -> str:
    name = variant.name.capitalize() if variant.role == FINALIST else variant.name
    return (
        f"{name} takes {-_change(variant):.1%} less {metric_title(result)} than the baseline, "
        f"with {result.growth(variant):+.1%} code."
    )


def plan_text(result: Result, variant: Variant) -> str:
    names = {rule.callee: demangle(rule.callee) for rule in variant.rules}
    legend = [f"{symbol} is {name}" for symbol, name in names.items() if name != symbol]
    return render_plan(variant.rules, [*([_saving(result, variant)] * variant.saves), *legend])


def write_report(file: TextIO, form: str, result: Result, plan: Path | None) -> None:
    """Write the result in one of FORMATS. `plan` is where the winner was stored."""
    if form == "json":
        file.write(json_text(_document(result, plan)) + "\n")
    elif form == "csv":
        rows = [_row(result, variant) for variant in result.variants]
        file.write(render_csv(rows, conditions(result.comparison).basis))
    elif form == "markdown":
        paragraphs = [*_notes(result), verdict(result), *_endings(result, plan)]
        file.write(markdown.table(*_table(result)))
        file.writelines(f"\n{markdown.escape(paragraph)}\n" for paragraph in paragraphs)
    else:
        _show(Page(file), result, plan)


def _show(page: Page, result: Result, plan: Path | None) -> None:
    page.table(*_table(result))
    page.say()
    for note in _notes(result):
        page.say(note)
    page.say()
    page.say((verdict(result), "bold"))
    for ending in _endings(result, plan):
        page.say(ending, wrap=False)


def _table(result: Result) -> tuple[list[str], list[list[str]]]:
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
    comparison = result.comparison
    runs, tests = len(comparison.candidates[0].trials), len(comparison.candidates) - 1
    correction = f", and a paired t-test corrected for {tests} tests" if tests > 1 else ""
    causes = Counter(one.rejected for one in result.tried if one.rejected)
    notes = [
        f"Means are of {metric_title(result)}, over {runs} fresh runs each{correction}. "
        + f"{why_it_ended(comparison)} " * bool(tests)
        + basis(conditions(comparison)),
        f"The search built {len(result.tried)} variant(s), under a limit of "
        f"{result.limit_bytes:,} bytes of code."
        + "".join(f" Rejected {count}: {cause}." for cause, count in causes.items()),
    ]
    for one in result.measured(FINALIST):
        counted = (one.counted_joules or 0) / (result.baseline.counted_joules or 1) - 1
        names = (demangle(rule.callee) or f"{rule.kind} functions" for rule in one.rules)
        chosen = listed(short_names(list(dict.fromkeys(names)), _NAME_LETTERS))
        notes.append(f"{one.name.capitalize()} inlines {chosen}: {counted:+.1%} counted energy.")
    left_out = (one for one in result.variants if one.rejected)
    return notes + [f"{one.name} is rejected: {one.rejected}." for one in left_out]


def _endings(result: Result, plan: Path | None) -> list[str]:
    kept = [f"Wrote {plan}. Build with GREENCC_INLINE={plan.absolute()}"] if plan else []
    return kept + [f"warning: {warning}" for warning in result.warnings]


def _row(result: Result, variant: Variant) -> Row:
    summary, test = variant.summary, variant.difference
    low, high = (test and test.relative_interval) or (None, None)
    return {
        "name": variant.name or None,
        "role": variant.role,
        "metric": result.comparison.metric,
        "mean": summary and summary.mean,
        "deviation": summary and summary.deviation,
        "change": test and test.relative_change,
        "change_low": low,
        "change_high": high,
        "p_value": test and test.p_value,
        "different": test and test.different,
        "counted_joules": variant.counted_joules,
        "code_bytes": variant.code_bytes,
        "growth": result.growth(variant),
        "compile_seconds": variant.compile_seconds,
        "rejected": variant.rejected,
    }


def _document(result: Result, plan: Path | None) -> dict[str, object]:
    statistics = {
        one.name: {"summaries": one.summaries, "differences": one.differences}
        for one in result.comparison.candidates
    }
    searched = ("counted_joules", "code_bytes", "rejected")
    return json_header(result.comparison) | {
        "objective": result.objective,
        "limit_bytes": result.limit_bytes,
        "verdict": verdict(result),
        "winner": result.winner and result.winner.name,
        "plan": plan and str(plan),
        "variants": [
            _row(result, one)
            | {"plan": plan_text(result, one) if one.rules else None}
            | statistics.get(one.name, {})
            for one in result.variants
        ],
        "tried": [{key: getattr(one, key) for key in searched} for one in result.tried],
        "warnings": result.warnings,
    }
