"""Why a line is costly: the parts of its simulated cost."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import fields

from greencc.base.words import count, quantity
from greencc.profile.calls import Line, charged_lines
from greencc.profile.model import Run, SimulatedCost
from greencc.reports.tables import NO_LINE, Row

_AMOUNTS = [field.name for field in fields(SimulatedCost) if field.type is float]
# For each kind of cost: its joules, its words, and the count that says most about it.
_KINDS = (
    ("instruction_joules", "instructions", "instructions"),
    ("miss_joules", "cache misses", "l1_misses"),
    ("misprediction_joules", "mispredictions", "mispredictions"),
    ("system_call_joules", "system calls", "system_calls"),
    ("page_fault_joules", "page faults", "page_faults"),
)
_WORTH_NAMING = 0.15


def reasons(run: Run) -> list[Row]:
    """Return the user's lines, with the libraries that they called, by their simulated cost.

    A program that has no source lines gets a row for each function. The rows add up.
    """
    own = [cost for cost in run.simulated if not cost.called]
    groups: dict[Line, list[SimulatedCost]] = defaultdict(list)
    joules: dict[Line, float] = defaultdict(float)
    if any(cost.user_file for cost in own):
        joules |= charged_lines(run)
        for cost in run.simulated:
            if cost.user_file:
                groups[cost.user_file, cost.user_line].append(cost)
    else:
        for cost in own:
            groups[run.functions[cost.function].name, None].append(cost)
        for function in run.functions if own else ():
            joules[function.name, None] += function.joules
    rows: list[Row] = [
        {"file": file, "line": line, "joules": joules[file, line]} | _added(costs)
        for (file, line), costs in groups.items()
    ]
    whole = _added(own) | {"joules": run.totals.program_joules}
    rest = {key: max(amount - sum(row[key] for row in rows), 0) for key, amount in whole.items()}
    if own and max(rest[key] / (whole[key] or 1) for key in ("joules", "counted_joules")) > 1e-9:
        rows.append({"file": NO_LINE, "line": None, "joules": 0} | rest)
    for row in rows:
        row["counted_share"] = row["counted_joules"] / (whole["counted_joules"] or 1)
        row["reason"] = ", ".join(f"{words} {share:.0%}" for share, words, _ in _main_parts(row))
    return sorted(rows, key=lambda row: -row["counted_joules"])


def _added(costs: Sequence[SimulatedCost]) -> Row:
    return {key: sum(getattr(cost, key) for cost in costs) for key in (*_AMOUNTS, "counted_joules")}


def in_full(row: Row) -> str:
    """Return a row's reason with its counts, as in "71% from 4.20 M cache misses"."""
    return ", ".join(
        f"{share:.0%} from {_number(times)} {words}" for share, words, times in _main_parts(row)
    )


def _main_parts(row: Row) -> list[tuple[float, str, float]]:
    whole = row["counted_joules"] or 1
    parts = [(row[joules] / whole, words, row[number]) for joules, words, number in _KINDS]
    return [part for part in sorted(parts, reverse=True)[:2] if part[0] >= _WORTH_NAMING]


def _number(times: float) -> str:
    return quantity(times, "") if times >= 1000 else count(times if times < 10 else round(times))
