"""What the reports of `tune` and `inline` share."""

from collections.abc import Sequence
from typing import TextIO

from greencc.base.statistics import POWER, Difference
from greencc.experiments.tune.result import Result, Variant
from greencc.reports import markdown
from greencc.reports.comparison import basis, conditions, title, why_it_ended
from greencc.reports.tables import Row
from greencc.reports.terminal import Page

FORMATS = ("text", "markdown", "json", "csv")

Table = tuple[list[str], list[list[str]]]


def metric_title(result: Result) -> str:
    return title(result.comparison.metric, conditions(result.comparison))


def method(result: Result) -> str:
    """Say what the means are of, and how they were tested."""
    comparison = result.comparison
    runs, tests = len(comparison.candidates[0].trials), len(comparison.candidates) - 1
    correction = f", and a paired t-test corrected for {tests} tests" if tests > 1 else ""
    return (
        f"Means are of {metric_title(result)}, over {runs} fresh runs each{correction}. "
        + f"{why_it_ended(comparison)} " * bool(tests and comparison.looks)
        + basis(conditions(comparison))
    )


def sensitivity(result: Result, tests: Sequence[Difference]) -> str:
    mean = result.baseline.summary.mean if result.baseline.summary else 0
    least = min(test.detectable for test in tests) / (mean or 1)
    return f"These runs would find one of {least:.1%} or more, {POWER:.0%} of the time."


def write_page(
    file: TextIO, form: str, table: Table, notes: list[str], verdict: str, endings: list[str]
) -> None:
    """Write a report as text or Markdown. The endings hold commands, so they are not wrapped."""
    if form == "markdown":
        file.write(markdown.table(*table))
        file.writelines(f"\n{markdown.escape(text)}\n" for text in [*notes, verdict, *endings])
        return
    page = Page(file)
    page.table(*table)
    page.say()
    for note in notes:
        page.say(note)
    page.say()
    page.say((verdict, "bold"))
    for ending in endings:
        page.say(ending, wrap=False)


def row(result: Result, variant: Variant) -> Row:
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
