"""A dataset's files, and what is shown of a dataset and of its validation."""

import csv
import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import TextIO

import numpy as np

from greencc.analysis.dataset.blocks import Origin, UniqueBlock
from greencc.analysis.dataset.validation import Prediction, mean_absolute
from greencc.base.words import count, quantity
from greencc.reports.terminal import Page

_PERCENTILES = (5, 25, 50, 75, 95)
_MOST_OF_THE_ENERGY = 0.9


def write_rows(file: TextIO, blocks: Sequence[UniqueBlock], form: str) -> None:
    rows = [block.row() for block in blocks]
    if form == "jsonl":
        file.writelines(json.dumps(row) + "\n" for row in rows)
    else:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def show_distribution(page: Page, blocks: Sequence[UniqueBlock]) -> None:
    for origin in dict.fromkeys(block.origin for block in blocks):
        its = [block for block in blocks if block.origin == origin]
        programs = {seen.program for block in its for seen in block.observations}
        executions = count(sum(block.executions for block in its))
        page.say(
            (f"{len(its):,} unique blocks", "bold"),
            f", run {executions} times in {len(programs)} program(s) on {origin.machine}",
        )
        page.say("Energy is apportioned from ", _totals(origin), ".")
        lengths = np.array([len(block.assembly) for block in its])
        means = np.array([block.mean_joules for block in its])
        page.say((_line("Percentile", [str(p) for p in _PERCENTILES]), "bold"), wrap=False)
        for label, values in (("Per execution", means), ("Per instruction", means / lengths)):
            cells = [quantity(value, "J") for value in np.percentile(values, _PERCENTILES)]
            page.say(_line(label, cells), wrap=False)
        cells = [f"{value:.0f}" for value in np.percentile(lengths, _PERCENTILES)]
        page.say(_line("Instructions", cells), wrap=False)
        joules = np.cumsum([block.joules for block in its])
        few = joules.searchsorted(joules[-1] * _MOST_OF_THE_ENERGY) + 1
        page.say(f"{few:,} block(s) hold {_MOST_OF_THE_ENERGY:.0%} of the energy.")


def _line(label: str, cells: Sequence[str], width: int = 16) -> str:
    return label.ljust(width) + "".join(cell.rjust(11) for cell in cells)


def _totals(origin: Origin) -> tuple[str, str]:
    if origin.basis == "measured":
        return f"totals measured by {origin.meter}", "green"
    return "modelled totals", "yellow"


def caveat(origin: Origin) -> str | None:
    if origin.basis == "measured":
        return None
    return (
        "No meter was read: both sides come from one model, so these errors say nothing of real "
        "joules, and no claim of accuracy can be made. `greencc doctor` says how to enable a meter."
    )


def validation_json(
    verdicts: Sequence[Prediction], origin: Origin, runs: int, notes: list[str]
) -> str:
    document = {
        "schema": 1,
        **origin._asdict(),
        "runs": runs,
        "mean_absolute_error": mean_absolute([verdict.error for verdict in verdicts]),
        "left_out_mean_absolute_error": mean_absolute([v.left_out_error for v in verdicts]),
        "programs": [asdict(verdict) for verdict in verdicts],
        "warnings": notes,
    }
    return json.dumps(document, indent=1)


def show_validation(
    page: Page, verdicts: Sequence[Prediction], origin: Origin, runs: int, notes: list[str]
) -> None:
    def percent(value: float | None, sign: str = "") -> str:
        return "-" if value is None else f"{value:{sign}.1%}"

    page.say(f"Counts × block energies against the mean of {runs} whole run(s), ", _totals(origin))
    width = min(max(len("Mean absolute"), *(len(v.program) for v in verdicts)), 30)
    headings = ["Whole run", "Spread", "Error", "Left out", "Unseen", "Uncounted"]
    page.say((_line("Program", headings, width), "bold"), wrap=False)
    for verdict in verdicts:
        spread = verdict.whole_stdev_joules
        cells = [
            quantity(verdict.whole_joules, "J"),
            percent(spread and spread / verdict.whole_joules),
            *(percent(error, "+") for error in (verdict.error, verdict.left_out_error)),
            *map(percent, (verdict.unseen_share, verdict.uncounted_share)),
        ]
        page.say(_line(verdict.program[-width:], cells, width), wrap=False)
    errors = zip(*((v.error, v.left_out_error) for v in verdicts), strict=True)
    means = [percent(mean_absolute(column)) for column in errors]
    page.say((_line("Mean absolute", ["", "", *means], width), "bold"), wrap=False)
    page.say(
        "Error flatters the method, since the dataset holds the program's own energy. "
        "Left out predicts it from the other programs alone."
    )
    page.warn(notes)
