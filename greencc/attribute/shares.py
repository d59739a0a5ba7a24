"""Combines two kinds of evidence on where energy went: samples, and counts times costs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from greencc.base.arrays import ratio

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

# With this many samples, a share is left as sampled.
ENOUGH_SAMPLES = 5
# How many samples it takes to outweigh what counts and costs predict.
_TRUST_IN_COSTS = 2


@dataclass(slots=True)
class Tally:
    samples: int = 0
    seconds: float = 0.0
    joules: float = 0.0
    domains: dict[str, float] | None = None
    """The joules of each of the meter's domains."""

    def add(self, other: "Tally") -> None:
        self.samples += other.samples
        self.seconds += other.seconds
        self.joules += other.joules
        if other.domains:
            mine = self.domains or {}
            self.domains = {name: mine.get(name, 0) + part for name, part in other.domains.items()}


def total(tallies: Iterable[Tally]) -> Tally:
    result = Tally()
    for tally in tallies:
        result.add(tally)
    return result


class Tallies(NamedTuple):
    """Many tallies as columns, in order of address."""

    address: np.ndarray
    function: np.ndarray
    """Among those of a file that ran, once that is known."""
    samples: np.ndarray
    seconds: np.ndarray
    joules: np.ndarray
    domains: dict[str, np.ndarray]

    @classmethod
    def of(cls, by_address: Mapping[int, Tally] = {}) -> "Tallies":
        addresses = sorted(by_address)
        rows = [by_address[address] for address in addresses]
        names = dict.fromkeys(name for row in rows for name in row.domains or ())
        return cls(
            np.array(addresses, np.int64),
            np.zeros(len(rows), np.int64),
            np.array([row.samples for row in rows], np.int64),
            np.array([row.seconds for row in rows], float),
            np.array([row.joules for row in rows], float),
            {
                name: np.array([(row.domains or {}).get(name, 0.0) for row in rows])
                for name in names
            },
        )

    def take(self, kept: np.ndarray) -> "Tallies":
        address, function, samples, seconds, joules = (column[kept] for column in self[:5])
        domains = {name: column[kept] for name, column in self.domains.items()}
        return Tallies(address, function, samples, seconds, joules, domains)

    def total(self) -> Tally:
        domains = {name: float(column.sum()) for name, column in self.domains.items()}
        seconds, joules = float(self.seconds.sum()), float(self.joules.sum())
        return Tally(int(self.samples.sum()), seconds, joules, domains)


def fractions(samples: "ArrayLike", amounts: "ArrayLike", costs: "ArrayLike") -> np.ndarray:
    """How to divide one whole among parts. See `fractions_within`."""
    seen, amounts, costs = np.asarray(samples), np.asarray(amounts, float), np.asarray(costs, float)
    return fractions_within(np.zeros(len(seen), int), seen, amounts, costs)


def fractions_within(
    wholes: np.ndarray, samples: np.ndarray, amounts: np.ndarray, costs: np.ndarray
) -> np.ndarray:
    """How to divide several wholes among their parts, from the amounts sampled and the costs.

    `wholes` has each part's whole. Parts with few samples pool them. The pool is divided by the
    posterior mean of a Poisson rate, under a gamma prior centred on what the part's cost predicts.
    """

    def summed(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
        sums: np.ndarray = np.bincount(groups, values)[groups].astype(float, copy=False)
        return sums

    weights, sampled = costs.astype(float), np.flatnonzero(summed(wholes, samples))
    groups, seen, amounts, costs = (its[sampled] for its in (wholes, samples, amounts, costs))
    count, amount = summed(groups, seen), summed(groups, amounts)
    own, pooled = np.where(amount != 0, amounts, seen), (seen < ENOUGH_SAMPLES) & (costs != 0)
    expected = ratio(count * costs, summed(groups, costs)) * pooled
    rates = expected * (_TRUST_IN_COSTS + seen) / (_TRUST_IN_COSTS + expected)
    # What ran cost something, even if no sample fell in it.
    least = np.where(amount != 0, amount / count, 1) * summed(groups, expected).clip(0, 0.5)
    scale = ratio(np.maximum(summed(groups, own * pooled), least), summed(groups, rates))
    weights[sampled] = np.where(pooled, rates * scale, own)
    whole = summed(wholes, weights)
    return np.where(whole > 0, ratio(weights, whole), 1 / np.bincount(wholes)[wholes])
