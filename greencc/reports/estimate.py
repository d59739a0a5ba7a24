"""A build's targets: their last recorded runs, what has changed since, and static estimates."""

from collections.abc import Sequence

from greencc.analysis.estimate.last_run import LastRun
from greencc.analysis.estimate.tables import ITERATION, Row
from greencc.analysis.estimate.targets import Target
from greencc.base.names import short_names
from greencc.base.words import quantity
from greencc.reports.build_summary import describe_run, signed, summary_lines
from greencc.reports.cells import amount, brief_place
from greencc.reports.schema import json_text
from greencc.reports.terminal import Page

BASIS = "static"
_LABEL = "static estimate per call, not measured"
_FIGURES = {"function": "instructions", "loop": "iterations", "block": "frequency"}


def show_target(page: Page, target: Target, top: int | None) -> None:
    if target.tables.keys() <= {ITERATION}:
        heading, *lines = summary_lines(target, page.width, top)
        page.say((heading, "bold"), wrap=False)
        for line in lines:
            page.say(line, wrap=False)
        return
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
        page.say("Last run: ", (quantity(run.program_joules, "J"), "bold"), f" {describe_run(run)}")


def show_project(page: Page, targets: Sequence[Target], top: int | None) -> None:
    """Print one row for each of the `top` targets that took the most energy."""
    ranked = sorted(targets, key=lambda t: -t.last_run.target_joules if t.last_run else 1)
    shown = ranked[:top]
    runs = [target.last_run for target in shown if target.last_run]
    page.say(("Energy by target", "bold"), ", from the last run that each took part in")
    cells = [
        [
            amount(run.target_joules),
            amount(run.program_joules),
            run.basis + (", stale" if run.changed_since else ""),
            _change(run),
            target.name,
            run.costliest_function or "",
        ]
        if (run := target.last_run)
        else ["-", "-", "not run", "-", target.name, ""]
        for target in shown
    ]
    headings = ["Own code", "Whole run", "Basis", "Change", "Target", "Costliest function"]
    # A target's name is what the user types next, so only the functions are shortened.
    widths = [max(map(len, column)) + 2 for column in zip(headings, *cells, strict=True)]
    room = max(page.width - sum(widths[:-1]), len(headings[-1]))
    names = short_names([row[-1] for row in cells], room)
    rows = [[*row[:-1], name] for row, name in zip(cells, names, strict=True)]
    page.table(headings, rows, left=(4, 5))
    if rest := ranked[len(shown) :]:
        ran = sum(target.last_run is not None for target in rest)
        page.say((f"and {len(rest)} more, {ran or 'none'} with a recorded run", "dim"))
    if any(run.changes for run in runs):
        note = "Change: estimated from that run's counts, not measured"
        if not all(change.is_fully_priced for run in runs for change in run.changes):
            note += ". ?: a part has no price"
        page.say((note, "dim"))
    if not runs:
        page.say(("`greencc run PROGRAM` records a run", "dim"))


def _change_joules(run: LastRun) -> float | None:
    """Return the sum of the changes that have a price, or None if nothing is known."""
    known = [change.joules for change in run.changes if change.joules is not None]
    is_unknown = run.changes or (run.changed_since and not run.compared_functions)
    return None if is_unknown and not known else sum(known)


def _change(run: LastRun) -> str:
    if not run.changed_since:
        return "-"
    if (joules := _change_joules(run)) is None:
        return "?"
    if not run.changes:
        return "none"
    is_whole = all(change.is_fully_priced for change in run.changes)
    return signed(joules / (run.target_joules or 1)) + ("" if is_whole else "?")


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
                "change_joules": run and _change_joules(run),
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


def _cells(row: Row, figure: str) -> list[str]:
    number = quantity(row[figure], "") if row[figure] >= 1 else f"{row[figure]:.2g}"
    name, place = row.get("name") or row["function"], brief_place(row["file"], row["line"])
    return [amount(row["joules"]), number, hex(row["address"]), name, place]
