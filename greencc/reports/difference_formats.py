"""The decision of `diff` and `gate` as text, Markdown, JSON and CSV, and its table of formats."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from typing import Any, TextIO

from greencc.analysis.gate.changes import Change, ChangeRows
from greencc.analysis.gate.checks import COUNTS, SIMULATED
from greencc.analysis.gate.judgement import Decision, Judgement
from greencc.base.statistics import ALPHA, Verdict
from greencc.reports import markdown
from greencc.reports.as_csv import render_csv
from greencc.reports.cells import shorten_column
from greencc.reports.difference import Checks, Heading, Part, Table, describe
from greencc.reports.difference_ci import render_decision_sarif, render_github, render_junit
from greencc.reports.formats import write_document
from greencc.reports.schema import json_text
from greencc.reports.tables import Row
from greencc.reports.terminal import Page

_STYLES: dict[str, str] = {Verdict.FAIL: "bold red", Verdict.PASS: "bold green"}
_FIGURES = ("before", "after", "change", "error")
_RULING = ("direction", "change", "interval", "evidence", "reason")
_CELL_WIDTH = 100
_MOST_TESTS = 100
_COMMENT_CHARACTERS = 60_000  # GitHub refuses a comment of over 65,536


Writer = Callable[[TextIO, Decision, int | None], object]
"""Its last argument limits the tables and the annotated lines."""


def _rendered(render: Callable[[Decision, int | None], str]) -> Writer:
    return lambda file, decision, top: write_document(file, render(decision, top))


def _json(decision: Decision, top: int | None) -> str:
    return json_text(_document(decision)) + "\n"


def _csv(decision: Decision, top: int | None) -> str:
    rows = [row for found in decision.judgements for row in _csv_rows(found)]
    bases = sorted({found.basis for found in decision.judgements if found.basis})
    return render_csv(rows, " and ".join(bases))


def _html(decision: Decision, top: int | None) -> str:
    from greencc.reports.html.diff.page import render_page  # its templates are slow to load

    return render_page(decision, top)


def _show(file: TextIO, decision: Decision, top: int | None) -> None:
    page = Page(file)
    with page.at_once():  # or a pipe into `head` would break, and hide the verdict's exit status
        _show_parts(page, describe(decision, top))


def _show_parts(page: Page, parts: Iterable[Part]) -> None:
    for number, part in enumerate(parts):
        if number and not isinstance(part, Checks):
            page.say()
        if isinstance(part, Heading):
            page.say((part.text, _STYLES.get(part.verdict, "bold")), wrap=False)
        elif isinstance(part, Checks):
            rows = [
                [label, before, "to", after, change, words]
                for before, after, change, label, words in part.rows
            ]
            page.table([], rows, left=(0, 5))
        elif isinstance(part, Table):
            page.say(part.title)
            page.listing(part.headings, part.rows, part.sizes)
        else:
            page.say(part)


def _comment(decision: Decision, top: int | None) -> str:
    *parts, last = _paragraphs(decision, top)
    text = ""
    for part in parts:
        if len(text) + len(part) > _COMMENT_CHARACTERS:
            text += "The rest is too long for a comment. JSON and CSV have it all.\n\n"
            break
        text += part + "\n"
    return text + last


def _paragraphs(decision: Decision, top: int | None) -> Iterator[str]:
    for number, part in enumerate(describe(decision, top)):
        if isinstance(part, Heading):
            yield f"{'####' if number else '### Energy gate.'} {markdown.escape(part.text)}\n"
        elif isinstance(part, Checks):
            yield markdown.table(["Before", "After", "Change", "Check", "Finding"], part.rows, 3)
        elif isinstance(part, Table):
            shown = part.rows[: top and max(top, _MOST_TESTS)]
            shorten_column(rows := [list(row) for row in shown], -2, _CELL_WIDTH)
            yield f"**{markdown.escape(part.title)}**\n\n" + markdown.table(part.headings, rows, 3)
            if rest := len(part.rows) - len(shown):
                yield f"And {rest:,} more.\n"
        else:
            yield markdown.escape(part) + "\n"


def _document(decision: Decision) -> dict[str, Any]:
    return {
        "verdict": decision.verdict,
        "direction": decision.direction,
        "obstacle": decision.obstacle,
        "confidence": 1 - ALPHA,
        "floor_joules": decision.policy.floor_joules,
        "exclude": decision.policy.exclude,
        "tests": [_test(found) for found in decision.judgements],
        "warnings": decision.warnings,
    }


def _test(found: Judgement) -> dict[str, Any]:
    cause = found.cause()
    return {
        "name": found.name,
        "verdict": found.verdict,
        **{key: getattr(found.ruling, key) for key in _RULING},
        "per": found.unit,
        "limit": found.limit,
        "basis": found.basis,
        "repeats": found.repeats,
        "interleaved": found.interleaved,
        "checks": {
            check.name: asdict(check) | {"verdict": found.verdicts.get(check.name)}
            for check in found.checks.values()
        },
        "cause": cause and _row(cause) | {"inclusive": cause.inclusive},
        "functions": _changed(found.functions),
        "lines": _changed(found.lines),
        "mismatches": found.mismatches,
        "warnings": found.warnings,
    }


def _changed(changes: ChangeRows) -> list[Row]:
    moved = (changes.counted.change != 0) | (changes.apportioned.change != 0)
    return list(map(_row, changes.take(moved)))


def _row(change: Change) -> Row:
    row = {key: getattr(change, key) for key in ("name", "file", "line", "line_before", "status")}
    counted = bool(change.counted.before or change.counted.after)
    for figure in _FIGURES:
        row[f"counted_{figure}_joules"] = getattr(change.counted, figure) if counted else None
    for figure in _FIGURES:
        row[f"{figure}_joules"] = getattr(change.apportioned, figure)
    return row


def _csv_rows(found: Judgement) -> Iterator[Row]:
    """Yield rows for the test, its checks, its functions and its lines, with the same columns."""
    columns = [f"{prefix}{figure}_joules" for figure in _FIGURES for prefix in ("counted_", "")]
    blank: Row = {"test": found.name} | dict.fromkeys(
        ["kind", "name", "file", "line", "line_before", "status", *columns]
    )
    blank |= dict.fromkeys(["change", "low", "high", "limit", "note"])
    note = "; ".join([*found.mismatches, *found.warnings])
    low, high = found.ruling.interval or (None, None)
    ruling = {"change": found.ruling.change, "low": low, "high": high, "limit": found.limit}
    yield blank | ruling | {"kind": "test", "status": found.verdict, "note": note}
    for check in found.checks.values():
        prefix = "counted_" if check.name in (COUNTS, SIMULATED) else ""
        low, high = check.interval or (None, None)
        yield blank | {
            "kind": "check",
            "name": check.name,
            "status": found.verdicts.get(check.name),
            f"{prefix}before_joules": check.before_joules,
            f"{prefix}after_joules": check.after_joules,
            "change": check.change,
            "low": low,
            "high": high,
            "note": check.doubt,
        }
    for kind, changes in (("function", found.functions), ("line", found.lines)):
        yield from (blank | {"kind": kind} | row for row in _changed(changes))


FORMATS: dict[str, Writer] = {
    "text": _show,
    "json": _rendered(_json),
    "csv": _rendered(_csv),
    "markdown": _rendered(_comment),
    "html": _rendered(_html),
    "github": _rendered(render_github),
    "sarif": _rendered(render_decision_sarif),
    "junit": _rendered(render_junit),
}
