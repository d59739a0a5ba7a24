"""A dataset's files, and what is shown of a dataset and of its validation."""

import csv
import json
from collections.abc import Iterator, Sequence
from typing import TextIO

import numpy as np

from greencc.analysis.dataset.blocks import Origin, UniqueBlock
from greencc.analysis.dataset.validation import Prediction, mean_absolute
from greencc.base.notices import Notice
from greencc.base.words import count
from greencc.profile.header import Basis
from greencc.reports.cells import amount, percent
from greencc.reports.schema import json_text
from greencc.reports.terminal import Page

_PERCENTILES = (5, 25, 50, 75, 95)
_MOST_OF_THE_ENERGY = 0.9
_NAME_WIDTH = 30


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
        rows = [
            ["Per execution", *map(amount, np.percentile(means, _PERCENTILES))],
            ["Per instruction", *map(amount, np.percentile(means / lengths, _PERCENTILES))],
            ["Instructions", *(f"{n:.0f}" for n in np.percentile(lengths, _PERCENTILES))],
        ]
        page.table(["Percentile", *map(str, _PERCENTILES)], rows)
        joules = np.cumsum([block.joules for block in its])
        few = joules.searchsorted(joules[-1] * _MOST_OF_THE_ENERGY) + 1
        page.say(f"{few:,} block(s) hold {_MOST_OF_THE_ENERGY:.0%} of the energy.")


def _totals(origin: Origin) -> tuple[str, str]:
    if origin.basis == Basis.MEASURED:
        return f"totals measured by {origin.meter}", "green"
    return "modelled totals", "yellow"


def caveats(origin: Origin) -> Iterator[Notice]:
    if origin.basis != Basis.MEASURED:
        yield Notice(
            "no-meter",
            "No meter was read: both sides come from one model, so these errors say nothing of "
            "real joules, and no claim of accuracy can be made",
            "`greencc doctor` says how to enable a meter",
        )


def validation_json(
    predictions: Sequence[Prediction], origin: Origin, runs: int, notes: Sequence[str]
) -> str:
    document = {
        **origin._asdict(),
        "runs": runs,
        "mean_absolute_error": mean_absolute([p.error for p in predictions]),
        "left_out_mean_absolute_error": mean_absolute([p.left_out_error for p in predictions]),
        "programs": predictions,
        "warnings": notes,
    }
    return json_text(document)


def show_validation(
    page: Page, predictions: Sequence[Prediction], origin: Origin, runs: int, notes: Sequence[str]
) -> None:
    page.say(f"Counts × block energies against the mean of {runs} whole run(s), ", _totals(origin))
    errors = zip(*((p.error, p.left_out_error) for p in predictions), strict=True)
    means = ["Mean absolute", "", "", *(percent(mean_absolute(column)) for column in errors)]
    page.table(
        ["Program", "Whole run", "Spread", "Error", "Left out", "Unseen", "Uncounted"],
        [*map(_cells, predictions), [(cell, "bold") for cell in means]],
    )
    page.say(
        "Error flatters the method, since the dataset holds the program's own energy. "
        "Left out predicts it from the other programs alone."
    )
    page.warn(notes)


def _cells(prediction: Prediction) -> list[str]:
    spread = prediction.whole_stdev_joules
    return [
        prediction.program[-_NAME_WIDTH:],
        amount(prediction.whole_joules),
        percent(spread and spread / prediction.whole_joules),
        *(percent(error, "+") for error in (prediction.error, prediction.left_out_error)),
        *map(percent, (prediction.unseen_share, prediction.uncounted_share)),
    ]
