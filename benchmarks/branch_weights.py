"""Fits the weights by which the plugin guesses branches, in pass_plugin/Likelihood.cpp.

Each program is built, run, and built again, and the plugin then lists every guessed branch that ran
with its clues. The fit is a logistic regression with a ridge penalty. Programs weigh the same, and
within one, a branch weighs as the square root of its runs, so that no single loop decides.
"""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.advice import SUBJECTS
from benchmarks.commands import ROOT, print_table

RIDGE = 0.002
NEWTON_STEPS = 8


class Branches(NamedTuple):
    clues: np.ndarray
    """For each branch and clue: 1 if it speaks of the first way alone, and -1 of the second."""
    runs: np.ndarray
    """How often each branch went each way."""


def weights_in_use() -> dict[str, float]:
    source = (ROOT / "pass_plugin" / "Likelihood.cpp").read_text()
    return {name: float(weight) for name, weight in re.findall(r"X\((\w+), (\S+)\)", source)}


def read_branches(path: Path, names: Sequence[str]) -> Branches:
    rows = [line.split() for line in path.read_text().splitlines()]
    clues = [[(f"+{name}" in row) - (f"-{name}" in row) for name in names] for row in rows]
    return Branches(np.array(clues, float), np.array([row[:2] for row in rows], float))


def fit(programs: Sequence[Branches]) -> np.ndarray:
    clues, runs = (np.concatenate(columns) for columns in zip(*programs, strict=True))
    roots = [np.sqrt(program.runs.sum(axis=1)) for program in programs]
    importance = np.concatenate([its / its.sum() for its in roots]) / len(programs)
    seen, weights = runs[:, 0] / runs.sum(axis=1), np.zeros(clues.shape[1])
    for _ in range(NEWTON_STEPS):
        guess = 1 / (1 + np.exp(-clues @ weights))
        gradient = clues.T @ (importance * (guess - seen)) + RIDGE * weights
        hessian = (clues.T * importance * guess * (1 - guess)) @ clues
        weights -= np.linalg.solve(hessian + RIDGE * np.eye(len(weights)), gradient)
    return weights


def missed(program: Branches, weights: np.ndarray) -> float:
    """Return the share of the runs that went against the guess. An even guess misses half."""
    first = (1 + np.sign(program.clues @ weights)) / 2
    return float(
        (first @ program.runs[:, 1] + (1 - first) @ program.runs[:, 0]) / program.runs.sum()
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", nargs="+", choices=SUBJECTS, default=list(SUBJECTS))
    names, in_use = parser.parse_args().programs, weights_in_use()
    if len(set(names)) < 2:
        parser.error("name at least two programs")
    builds = {name: SUBJECTS[name].program().build_placed() for name in names}
    found = {n: read_branches(at.with_suffix(".clues"), list(in_use)) for n, at in builds.items()}
    fitted = zip(in_use.items(), fit(list(found.values())), strict=True)
    rows = [[clue, f"{old:.2f}", f"{new:.2f}"] for (clue, old), new in fitted]
    print_table(["Clue", "Weight in use", "Fitted"], rows)

    rows = []
    for name, program in found.items():
        others = fit([its for other, its in found.items() if other != name])
        shares = [missed(program, weights) for weights in (np.array([*in_use.values()]), others)]
        rows.append([name, *(f"{share:.0%}" for share in shares)])
    print_table(["Runs guessed wrongly", "By the weights in use", "By a fit to the others"], rows)


if __name__ == "__main__":
    main()
