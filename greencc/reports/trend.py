"""Energy over commits as text, Markdown, JSON, CSV and a plot."""

from collections.abc import Callable, Iterator
from datetime import datetime, timezone
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from greencc.analysis.gate.judgement import ITERATION
from greencc.analysis.trend.history import Series, Stretch, Trend
from greencc.analysis.trend.readings import Figure
from greencc.base.statistics import ALPHA
from greencc.base.words import printable, quantity
from greencc.reports import markdown
from greencc.reports.as_csv import render_csv
from greencc.reports.cells import amount, percent
from greencc.reports.plots import drawing
from greencc.reports.schema import json_text
from greencc.reports.tables import Row
from greencc.reports.terminal import Page

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_HEADINGS = ["Energy", "±", "Change", "Since first", "Commit", "Date", "Finding", "Subject"]
_FIGURES = 4
_SUBJECT_LETTERS = 40
_MOST_PANELS = 8
_MOST_TICKS = 30


def _title(series: Series) -> str:
    unit = ITERATION if series.unit == ITERATION else f"call or entry of {series.unit}"
    by = {
        Figure.SIMULATED: "simulation (counted joules, not a measurement)",
        Figure.COUNTS: f"counts, weighed by their share of the {series.basis} total",
        Figure.TIMED: f"timed runs ({series.basis})",
    }
    of = f" of {series.name}" * bool(series.name) + f" per {unit}" * bool(series.unit)
    return f"Energy{of}, by {by[series.figure]}"


def _findings(series: Series, least: float) -> Iterator[str]:
    for stretch in series.stretches:
        points, shifts = stretch.points, stretch.shifts
        if len(points) == 1:
            yield f"{points[0].label} has nothing to be compared with."
            continue
        span = f"from {points[0].label} to {points[-1].label}"
        words = f"{stretch.cumulative(-1):+.1%} in all, {span}."
        if shifts.noise is not None and not (shifts.steps or shifts.creep):
            words += f" No step or creep of over {least * 100:g}% shows."
        if shifts.noise and shifts.noise >= 0.0005:
            words += f" Noise is {shifts.noise:.1%} a point."
        yield words
        for at, change in shifts.steps.items():
            commit = points[at].commit
            subject = f" ({commit.subject})" if commit and commit.subject else ""
            # Commits that have no profile may lie between two points.
            adjacent = (
                commit and (before := points[at - 1].commit) and before.hash in commit.parents
            )
            where = "at" if adjacent else f"after {points[at - 1].label}, by"
            yield f"A step of {change:+.1%} {where} {points[at].label}{subject}."
        if creep := shifts.creep:
            yield (
                f"A creep of {creep.change:+.1%} from {points[creep.start].label} to "
                f"{points[creep.end].label}, about {creep.per_point:+.1%} a profiled commit."
            )
    if (share := series.stretches[-1].covered_share) is not None:
        yield (
            f"Counts cover {share:.0%} of the energy. They do not see cache misses, or changes in "
            "libraries and the kernel; a simulation does."
        )


def _rows(stretch: Stretch) -> Iterator[dict[str, Any]]:
    creep = stretch.shifts.creep
    for at, point in enumerate(stretch.points):
        commit = point.commit
        yield {
            "label": point.label,
            "commit": commit and commit.hash,
            "subject": commit and commit.subject,
            "dirty": commit and commit.dirty,
            "time": point.time,
            "repeats": len(point.repeats),
            "joules": point.joules,
            "margin_joules": point.margin_joules,
            "change": point.joules / stretch.points[at - 1].joules - 1 if at else None,
            "cumulative": stretch.cumulative(at),
            "step": stretch.shifts.steps.get(at),
            "creeping": bool(creep and creep.start < at <= creep.end),
            "broken_by": None if at else stretch.broken_by,
            "profiles": [str(reading.path) for reading in point.readings],
        }


def _cells(series: Series) -> Iterator[list[str]]:
    for row in (row for stretch in series.stretches for row in _rows(stretch)):
        finding = "break" if row["broken_by"] else "creep" * row["creeping"]
        subject = row["subject"] or ""
        yield [
            quantity(row["joules"], "J", 4),
            amount(row["margin_joules"] or None),
            percent(row["change"], "+"),
            percent(row["cumulative"], "+"),
            row["label"],
            datetime.fromtimestamp(row["time"], timezone.utc).strftime("%Y-%m-%d"),
            f"step {row['step']:+.1%}" if row["step"] else finding,
            subject[: _SUBJECT_LETTERS - 1] + "…" if subject[_SUBJECT_LETTERS:] else subject,
        ]


def _write_text(file: TextIO, trend: Trend) -> None:
    page = Page(file)
    for number, series in enumerate(trend.series):
        if number:
            page.say()
        page.say((_title(series), "bold"))
        for sentence in _findings(series, trend.least_change):
            page.say(sentence)
        page.say()
        page.table(_HEADINGS, _cells(series), left=range(_FIGURES, len(_HEADINGS)))
    page.warn(trend.warnings)


def _write_markdown(file: TextIO, trend: Trend) -> None:
    parts = []
    for series in trend.series:
        findings = _findings(series, trend.least_change)
        parts += [
            f"### {markdown.escape(_title(series))}\n",
            *(f"{markdown.escape(sentence)}\n" for sentence in findings),
            markdown.table(_HEADINGS, list(_cells(series)), _FIGURES),
        ]
    parts += [f"Warning: {markdown.escape(warning)}\n" for warning in trend.warnings]
    file.write("\n".join(parts))


def _stretch_document(stretch: Stretch) -> dict[str, Any]:
    creep = stretch.shifts.creep
    return {
        "broken_by": stretch.broken_by,
        "change": stretch.cumulative(-1),
        "noise": stretch.shifts.noise,
        "covered_share": stretch.covered_share,
        "creep": creep
        and {
            "from": stretch.points[creep.start].label,
            "to": stretch.points[creep.end].label,
            "change": creep.change,
            "per_point": creep.per_point,
        },
        "points": list(_rows(stretch)),
    }


def _write_json(file: TextIO, trend: Trend) -> None:
    tests = [
        {"name": series.name, "figure": series.figure, "basis": series.basis, "per": series.unit}
        | {"stretches": [_stretch_document(stretch) for stretch in series.stretches]}
        for series in trend.series
    ]
    document = {"confidence": 1 - ALPHA, "min_change": trend.least_change, "tests": tests}
    file.write(json_text(document | {"warnings": trend.warnings}) + "\n")


def _write_csv(file: TextIO, trend: Trend) -> None:
    rows: list[Row] = [
        {"test": series.name, "figure": series.figure, "per": series.unit} | row
        for series in trend.series
        for stretch in series.stretches
        for row in _rows(stretch)
    ]
    file.write(render_csv(rows, " and ".join(sorted({series.basis for series in trend.series}))))


FORMATS: dict[str, Callable[[TextIO, Trend], None]] = {
    "text": _write_text,
    "json": _write_json,
    "csv": _write_csv,
    "markdown": _write_markdown,
}


def write_plot(trend: Trend, path: Path) -> None:
    """Draw a panel for each test, or for those that moved most."""
    ranked = sorted(
        trend.series, key=lambda s: -max(abs(one.cumulative(-1)) for one in s.stretches)
    )
    shown = ranked[:_MOST_PANELS]
    title = [f"The {len(shown)} of {len(ranked)} tests that moved most"] * (ranked != shown)
    with drawing(path, (10, 1 + 3.5 * len(shown)), *title) as figure:
        for series, axes in zip(shown, figure.subplots(len(shown), squeeze=False), strict=True):
            _draw(series, axes[0])


def _draw(series: Series, axes: "Axes") -> None:
    from matplotlib.ticker import PercentFormatter

    labels: list[str] = []
    for stretch in series.stretches:
        first, points = len(labels), stretch.points
        labels += [printable(point.label)[:_SUBJECT_LETTERS] for point in points]
        changes = [stretch.cumulative(at) for at in range(len(points))]
        margins = [(point.margin_joules or 0) / points[0].joules for point in points]
        axes.errorbar(
            range(first, len(labels)), changes, margins, marker="o", markersize=4, color="C0"
        )
        if first:
            axes.axvline(first - 0.5, color="grey", linestyle="--", label="not comparable")
        if creep := stretch.shifts.creep:
            name = f"creep, {creep.change:+.1%}"
            axes.axvspan(first + creep.start, first + creep.end, color="C1", alpha=0.15, label=name)
        for at, change in stretch.shifts.steps.items():
            colour = "C3" if change > 0 else "C2"
            axes.plot([first + at - 1, first + at], changes[at - 1 : at + 1], colour, linewidth=3)
            axes.annotate(
                f"{labels[first + at]} {change:+.1%}",
                (first + at, changes[at]),
                xytext=(0, 8 if change > 0 else -14),
                textcoords="offset points",
                horizontalalignment="center",
                color=colour,
                fontsize="small",
                parse_math=False,
            )
    ticks = range(0, len(labels), -(-len(labels) // _MOST_TICKS))
    axes.set_xticks(ticks, labels[:: ticks.step], rotation=60, ha="right", parse_math=False)
    axes.set_title(printable(_title(series)), fontsize="medium", parse_math=False)
    start = "each stretch's start" if series.stretches[1:] else amount(points[0].joules)
    axes.set_ylabel(f"Change from {start}")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.margins(x=0.07, y=0.15)
    axes.grid(axis="y", alpha=0.3)
    handles, names = axes.get_legend_handles_labels()
    if legend := dict(zip(names, handles, strict=True)):
        axes.legend(legend.values(), legend, frameon=False)
