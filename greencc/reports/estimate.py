"""Static estimates of a build's targets, beside their last recorded runs."""

import os
import shlex
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from greencc.analysis.estimate.last_run import LastRun
from greencc.analysis.estimate.tables import Row
from greencc.analysis.estimate.targets import Target
from greencc.base.names import short_name
from greencc.base.words import printable, quantity
from greencc.reports.cells import amount, brief_place, shorten_column
from greencc.reports.schema import json_text

if TYPE_CHECKING:  # a link does not wait for rich to load
    from greencc.reports.terminal import Page

BASIS = "static"
_LABEL = "static estimate per call, not measured"
_NAME_WIDTH = 48  # where a build's output is no terminal
_FIGURE_CELLS = 23
_FIGURES = {"function": "instructions", "loop": "iterations", "block": "frequency"}


def link_report(target: Target) -> str:
    rows = [
        [kind, quantity(row["joules"], "J"), _name(row), _place(row)]
        for kind, table in target.tables.items()
        for row in table
    ]
    room = _NAME_WIDTH
    with suppress(OSError):
        places = max((len(row[-1]) for row in rows), default=0)
        room = max(os.get_terminal_size(2).columns - _FIGURE_CELLS - places, _NAME_WIDTH // 2)
    shorten_column(rows, 2, room)
    width = max((len(name) for _, _, name, _ in rows), default=0)
    lines = [f"greencc: {target.name}: {_LABEL}"]
    lines += [f"  {kind:<8} {cost:>8}  {name:<{width}}  {at}" for kind, cost, name, at in rows]
    if not rows:
        lines.append("  too large to weigh during a link; run `greencc estimate` on it")
    if run := target.last_run:
        lines.append(f"  last run {quantity(run.program_joules, 'J'):>8}  {_describe(run)}")
    return "".join(printable(line.rstrip()) + "\n" for line in lines)


def show_target(page: "Page", target: Target) -> None:
    page.say((target.name, "bold"), ": ", (_LABEL, "yellow"))
    for kind, rows in target.tables.items():
        if not rows:
            page.say((f"no {kind}s", "dim"))
            continue
        figure = _FIGURES[kind]
        name = "Function" if kind == "function" else f"{kind.capitalize()} in"
        page.listing(
            ["Energy", figure.capitalize(), "Address", name, "Where"],
            [_cells(row, figure) for row in rows],
            [row["joules"] for row in rows],
        )
    if run := target.last_run:
        page.say("Last run: ", (quantity(run.program_joules, "J"), "bold"), f" {_describe(run)}")


def show_project(page: "Page", targets: Sequence[Target]) -> None:
    """Print one row for each target."""
    rows = project_rows(targets)
    page.say(("Energy by target", "bold"), ", from the last run that each took part in")
    cells = [
        [
            amount(row["run_target_joules"]),
            amount(row["run_joules"]),
            (row["run_basis"] or "not run") + (", stale" if row["changed_since"] else ""),
            amount(row["static_joules"]),
            row["target"],
            row["static_function"] or "",
        ]
        for row in rows
    ]
    headings = ["Own code", "Whole run", "Basis", "Static", "Target", "Function"]
    page.listing(headings, cells, [row["run_target_joules"] or 0 for row in rows], two_names=True)
    page.say(("Static: one call of its costliest function, estimated and not measured", "dim"))


def project_rows(targets: Sequence[Target]) -> list[Row]:
    rows: list[Row] = []
    for target in targets:
        run, costliest = target.last_run, next(iter(target.tables["function"]), None)
        rows.append(
            {
                "target": target.name,
                "run_joules": run and run.program_joules,
                "run_target_joules": run and run.target_joules,
                "run_basis": run and run.basis,
                "changed_since": run and run.changed_since,
                "static_function": costliest and costliest["name"],
                "static_joules": costliest and costliest["joules"],
            }
        )
    return sorted(rows, key=lambda r: (-(r["run_target_joules"] or 0), -(r["static_joules"] or 0)))


def flat_rows(targets: Sequence[Target], kind: str) -> list[Row]:
    return [{"target": target.name} | row for target in targets for row in target.tables[kind]]


def render_json(targets: Sequence[Target]) -> str:
    described = [
        {
            "name": target.name,
            "path": target.path,
            "cost_table": target.cost_table,
            "last_run": target.last_run,
            **{f"{kind}s": rows for kind, rows in target.tables.items()},
        }
        for target in targets
    ]
    return json_text({"basis": BASIS, "targets": described}) + "\n"


def _describe(run: LastRun) -> str:
    command = shlex.join([*map(os.path.basename, run.command[:1]), *run.command[1:]])
    command = command if len(command) <= 30 else command[:27] + "..."
    parts = [run.basis, f"`{command}`", time.strftime("%F %H:%M", time.localtime(run.started_at))]
    if run.exit_code:
        parts.append(f"exit {run.exit_code}")
    if run.costliest_function:
        parts.append(f"its top function {short_name(run.costliest_function, 30)}")
    return ", ".join(parts) + ("; the binary has changed since" if run.changed_since else "")


def _cells(row: Row, figure: str) -> list[str]:
    number = quantity(row[figure], "") if row[figure] >= 1 else f"{row[figure]:.2g}"
    return [amount(row["joules"]), number, hex(row["address"]), _name(row), _place(row)]


def _name(row: Row) -> str:
    return str(row.get("name") or row["function"])


def _place(row: Row) -> str:
    return brief_place(row["file"], row["line"])
