"""Fit the simulation's weights on RAPL readings of contest programs, and score them held out."""

import argparse
import csv
import json
from dataclasses import asdict
from itertools import combinations
from pathlib import Path

import numpy as np
from scipy.optimize import least_squares

from greencc.models.simulation import PATH, SimulationWeights

# Simulated joules compare only within one name: change it whenever a weight or an option changes.
NAME = "simulated/2"
SOURCE = (
    "Fitted on RAPL package readings from sqmedeiros/energy-powercap (MPL-2.0), "
    "sblp2023-time-vs-energy (MIT) and rouxinol (MIT)"
)
_LINES_PER_PAGE = 64
# Usual costs on a 12 W core at 4 GHz, in the order of SimulationWeights: a little over the table,
# 4 cycles, 20 ns, 15 cycles, and half a microsecond for each entry to the kernel.
_PRIOR = np.array([1.2, 12e-9, 240e-9, 44e-9, 6e-6, 6e-6])
_PRIOR_SPREAD, _NOISE = np.log(3), 0.2


def read(folder: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return each program's counts, its joules, its CPU time and its problem."""
    with open(folder / "cses" / "simulated.csv", newline="") as file:
        rows = list(csv.DictReader(file))

    def column(name: str) -> np.ndarray:
        return np.array([float(row[name]) for row in rows])

    counts = [
        column("table_joules"),
        column("l1_misses"),
        column("last_level_misses"),
        column("conditional_mispredictions") + column("indirect_mispredictions"),
        column("system_calls"),
        column("page_faults"),
    ]
    return np.transpose(counts), column("package_joules"), column("cpu_seconds"), column("problem")


def fit(counts: np.ndarray, joules: np.ndarray, problems: np.ndarray) -> np.ndarray:
    """Minimise the log error, with each problem counting once, regularised towards the prior.

    Few problems make many system calls or misses, so without it those weights rest on one or two.
    """
    _, problem, sizes = np.unique(problems, return_inverse=True, return_counts=True)

    def residuals(logs: np.ndarray) -> np.ndarray:
        errors = np.log(counts @ (_PRIOR * np.exp(logs)) / joules)
        return np.concatenate([errors / _NOISE / np.sqrt(sizes[problem]), logs / _PRIOR_SPREAD])

    weights: np.ndarray = _PRIOR * np.exp(least_squares(residuals, np.zeros(len(_PRIOR))).x)
    return weights


def held_out(counts: np.ndarray, joules: np.ndarray, problems: np.ndarray) -> np.ndarray:
    """Predict each problem's programs from the other problems."""
    predicted = np.zeros(len(joules))
    for out in (problems == problem for problem in np.unique(problems)):
        predicted[out] = counts[out] @ fit(counts[~out], joules[~out], problems[~out])
    return predicted


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data_folder", type=Path, help="laid out as docs/contributing/refitting.md describes"
    )
    counts, joules, seconds, problems = read(parser.parse_args().data_folder)
    table, l1, last_level, misprediction, system_call, fault = fit(counts, joules, problems)
    # The data was simulated with no prefetcher, so each line of a fresh page is a miss there. With
    # one it is not, and so the page fault carries that cost.
    shipped = (
        table,
        l1,
        last_level,
        misprediction,
        system_call,
        fault + _LINES_PER_PAGE * last_level,
    )
    weights = SimulationWeights(
        NAME, *(float(f"{w:.3g}") for w in (np.median(joules / seconds), *shipped))
    )
    PATH.write_text(json.dumps(asdict(weights) | {"source": SOURCE}, indent=2) + "\n")

    predicted = held_out(counts, joules, problems)
    median, high = np.quantile(abs(predicted / joules - 1), [0.5, 0.9])
    in_order = [
        (predicted[a] < predicted[b]) == (joules[a] < joules[b])
        for a, b in combinations(range(len(joules)), 2)
        if max(joules[a], joules[b]) > 1.1 * min(joules[a], joules[b])
    ]
    print(
        f"{len(joules)} programs, with whole problems held out: median error {median:.1%}, "
        f"{high:.1%} at the 90th percentile; {np.mean(in_order):.1%} of the pairs that are over "
        "10% apart are in the right order"
    )


if __name__ == "__main__":
    main()
