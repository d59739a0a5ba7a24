"""The few lines that sum up one target of a build. A link imports this, so it must load quickly."""

import os
import shlex
import time

from greencc.analysis.estimate.changes import AddedCalls, Change, Doubt
from greencc.analysis.estimate.last_run import LastRun
from greencc.analysis.estimate.tables import ITERATION
from greencc.analysis.estimate.targets import Target
from greencc.base.names import short_name
from greencc.base.words import count, printable, quantity
from greencc.reports.cells import brief_place, percent, shorten_column

_COMMAND_WIDTH = 30
_LEAST_NAME_WIDTH = 24
_LEAST_RANGE = 0.005
_MOST_CALLEES = 2
_DOUBTS = {
    Doubt.REWRITTEN: "changed too much to tell",
    Doubt.GONE: "no longer a function of this binary: inlined, renamed or removed",
    Doubt.NOT_COUNTED: "changed, and that run has no counts to price it with",
    Doubt.TOO_LARGE: "changed, and too large to price during a build; run `greencc estimate`",
    Doubt.NEW_LOOP: "a new loop, for which the run has no count",
    Doubt.LOOP_EDITED: "cannot tell: a loop's test or step was edited, so its count may differ",
    Doubt.CONDITION_EDITED: "cannot tell: a condition was edited, and its arms differ in cost",
    Doubt.NEW_BRANCH_CALLS: "cannot tell: a new branch leads to a call, and the run has no count",
    Doubt.LOOP_RESHAPED: "a loop is now unrolled or vectorised differently",
}


def summary_lines(target: Target, width: int, top: int | None) -> list[str]:
    """Return a heading and its rows, with at most `top` changes or loops."""
    run = target.last_run
    lines = _recorded(target.name, run, width, top) if run else _static(target, width, top)
    return [printable(line.rstrip()) for line in lines]


def describe_run(run: LastRun) -> str:
    command = shlex.join([*map(os.path.basename, run.command[:1]), *run.command[1:]])
    if len(command) > _COMMAND_WIDTH:
        command = command[: _COMMAND_WIDTH - 3] + "..."
    parts = [run.basis, f"`{command}`", time.strftime("%F %H:%M", time.localtime(run.started_at))]
    return ", ".join(parts) + (f", exit {run.exit_code}" if run.exit_code else "")


def signed(fraction: float) -> str:
    return f"{fraction:+.{1 if abs(fraction) < 0.1 else 0}%}"


def _static(target: Target, width: int, top: int | None) -> list[str]:
    rows = [
        [
            quantity(row["joules"], "J"),
            "per loop iteration",
            row["function"],
            brief_place(row["file"], row["line"]),
        ]
        for row in target.tables[ITERATION][:top]
    ]
    heading = "static estimate, not measured" if rows else "static estimate finds no loop"
    program = shlex.quote(target.path) if target.is_program else "PROGRAM"
    advice = f"`greencc run {program}` records a run"
    return [f"{target.name}: {heading}; {advice}", *_columns(rows, width)]


def _recorded(name: str, run: LastRun, width: int, top: int | None) -> list[str]:
    own, whole = quantity(run.target_joules, "J"), quantity(run.program_joules, "J")
    lines = [f"{name}: {own} of {whole} in its last run ({describe_run(run)})"]
    rows = [
        [
            quantity(function.joules, "J"),
            percent(function.joules / run.program_joules),
            function.name,
            brief_place(function.file, function.line),
        ]
        for function in run.functions
    ]
    changes = run.changes[:top]
    table = _columns([*rows, *map(_change_cells, changes)], width)
    lines += table[: len(rows)]
    if changes:
        lines.append("  Changed since, as an estimate from that run's counts, not measured:")
    elif run.compared_functions:
        hottest = f"{run.compared_functions} hottest functions"
        hottest = hottest if run.compared_functions > 1 else "hot function"
        lines.append(f"  No change since in the estimated cost of its {hottest}.")
    elif run.changed_since:
        lines.append("  The binary has changed since, and has no hot function to compare by name.")
    for change, line in zip(changes, table[len(rows) :], strict=True):
        notes = _notes(change)
        joined = f"{line}  {'; '.join(notes)}"
        lines += [joined] if len(joined) <= width else [line, *(f"{'':13}{note}" for note in notes)]
    if rest := len(run.changes) - len(changes):
        lines.append(f"  and {rest} more, which `greencc estimate --top 0` lists")
    return lines


def _change_cells(change: Change) -> list[str]:
    figures = ["?", "?"]
    if change.fraction is not None and change.joules is not None:
        sign = "-" if change.fraction < 0 else "+"
        figures = [sign + quantity(abs(change.joules), "J"), signed(change.fraction)]
    return [*figures, change.function, brief_place(change.file, change.line)]


def _notes(change: Change) -> list[str]:
    notes = [_DOUBTS[doubt] for doubt in change.doubts]
    notes += map(_calls, change.calls[:_MOST_CALLEES])
    low, high = change.low_fraction or 0, change.high_fraction
    if high is not None and high - low > max(_LEAST_RANGE, abs(change.fraction or 0) / 4):
        notes.insert(0, f"{signed(low)} to {signed(high)}, since not all of it has counts")
    return notes


def _calls(added: AddedCalls) -> str:
    callee = f"calls of {short_name(added.callee, 40)}" if added.callee else "indirect calls"
    text = f"{count(abs(added.calls))} {'more' if added.calls > 0 else 'fewer'} {callee}"
    return f"with {text}" if added.fully_priced else f"{text}, not priced in full"


def _columns(rows: list[list[str]], width: int) -> list[str]:
    """Lay out rows of two figures, a name and a place."""
    first, second, _, place = (max((len(row[i]) for row in rows), default=0) for i in range(4))
    shorten_column(rows, 2, max(width - first - second - place - 10, _LEAST_NAME_WIDTH))
    name = max((len(row[2]) for row in rows), default=0)
    return [f"    {a:>{first}}  {b:>{second}}  {c:<{name}}  {d}" for a, b, c, d in rows]
