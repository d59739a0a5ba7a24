"""Tunes a threshold for each knob by differential evolution, where every trial costs a build."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from greencc.driver.inline_plan import Rule

Rules = tuple[Rule, ...]

_RUNGS = 4  # nearby thresholds give the same code, so only a few are worth a build
_RANDOM_MEMBERS = 4
_BYTES_PER_INSTRUCTION = 4
_GENERATIONS = 200
_COST_PER_INSTRUCTION = 2  # LLVM charges 5, but nothing for those that it expects to fold away
_FIRST_GUESSES = ((1, False), (0.4, False), (2, True), (0.7, True), (4, False), (0.15, False))
"""How much to scale the room by, and whether to start with high thresholds."""


@dataclass(frozen=True)
class Knob:
    """Rules that share a threshold, or are left out together."""

    rules: Rules
    instructions: int = 0
    """The callee's size, if there is just one."""
    places: int = 1
    """How many copies of it the rules would make."""

    @property
    def is_recursive(self) -> bool:
        return any(rule.caller and rule.caller == rule.callee for rule in self.rules)


@dataclass(frozen=True)
class Effort:
    bounds: tuple[int, int] = (250, 16000)
    seconds: float = 120.0
    trials: int = 200
    workers: int = 1
    seed: int = 0


class _SpentError(Exception):
    """The search has used up its time or its trials."""


def search(
    knobs: Sequence[Knob],
    score: Callable[[list[Rules]], list[float]],
    room_bytes: int,
    effort: Effort,
) -> dict[Rules, float]:
    """Return every set of rules that was tried, with its score. Lower is better.

    `knobs` has the most promising first. `score` gets as many sets at once as there are workers.
    `room_bytes` is how far the code may grow.
    """
    from scipy.optimize import differential_evolution  # slow to import

    ladder = sorted({round(rung) for rung in np.geomspace(*effort.bounds, _RUNGS)})
    scores: dict[Rules, float] = {}
    deadline = time.monotonic() + effort.seconds

    def objective(population: np.ndarray) -> np.ndarray:
        plans = [_decode(genes, knobs, ladder) for genes in population.T]
        new = [plan for plan in dict.fromkeys(plans) if plan not in scores]
        for start in range(0, len(new), effort.workers):
            if scores and (time.monotonic() > deadline or len(scores) >= effort.trials):
                raise _SpentError
            batch = new[start : start + effort.workers][: effort.trials - len(scores)]
            scores.update(zip(batch, score(batch), strict=True))
        return np.array([scores.get(plan, math.inf) for plan in plans])

    random = np.random.default_rng(effort.seed)
    if knobs:
        with suppress(_SpentError):
            differential_evolution(
                objective,
                [(-1, 1)] * len(knobs),
                init=np.array(list(_first_population(knobs, room_bytes, random))),
                recombination=max(0.3, 1 / len(knobs)),
                seed=random,
                maxiter=_GENERATIONS,
                tol=0,
                polish=False,
                updating="deferred",
                vectorized=True,
            )
    return scores


def _decode(genes: np.ndarray, knobs: Sequence[Knob], ladder: list[int]) -> Rules:
    """A gene below zero leaves its knob out. The others climb the rungs that can take effect."""
    rules: list[Rule] = []
    for gene, knob in zip(genes, knobs, strict=True):
        fixed_cost = knob.rules[0].cost is not None
        least = 0 if fixed_cost else knob.instructions * _COST_PER_INSTRUCTION
        rungs = [rung for rung in ladder if rung > least]
        if knob.instructions and not knob.is_recursive:
            rungs = rungs[:2]  # beyond its cost, a threshold matters only to recursion
        if gene >= 0 and rungs:
            threshold = rungs[min(int(gene * len(rungs)), len(rungs) - 1)]
            rules += [rule._replace(threshold=threshold) for rule in knob.rules]
    return tuple(rules)


def _first_population(
    knobs: Sequence[Knob], room_bytes: int, random: np.random.Generator
) -> Iterator[np.ndarray]:
    """The best knobs that are expected to fit. A short search gets no further than these.

    That expectation is rough, so it is made for several amounts of room.
    """
    for scale, bold in _FIRST_GUESSES:
        genes, room = [], room_bytes * scale / _BYTES_PER_INSTRUCTION
        for knob in knobs:
            fits = knob.instructions * knob.places <= room
            room -= knob.instructions * knob.places * fits
            grows_with_threshold = knob.is_recursive or not knob.instructions
            genes.append(-0.3 if not fits else 0.1 if grows_with_threshold and not bold else 0.5)
        yield np.array(genes)
    for _ in range(_RANDOM_MEMBERS):
        yield random.uniform(-1, 1, len(knobs))
