"""Combines two kinds of evidence on where energy went: samples, and counts times costs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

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


def fractions(
    samples: Sequence[int], amounts: Sequence[float], costs: Sequence[int]
) -> list[float]:
    """How to divide a whole among parts, from the amounts sampled in each and their costs.

    Parts with few samples pool them. The pool is divided by the posterior mean of a Poisson rate,
    under a gamma prior centred on what the part's cost predicts.
    """
    count, amount, cost = sum(samples), sum(amounts), sum(costs)
    if not count:
        return _normalised(costs)
    per_sample = amount / count or 1.0
    weights = list(amounts) if amount else [float(seen) for seen in samples]
    rates, pool, predicted = {}, 0.0, 0.0
    for index, (seen, part_cost) in enumerate(zip(samples, costs, strict=True)):
        if seen < ENOUGH_SAMPLES and part_cost:
            expected = count * part_cost / cost
            rates[index] = expected * (_TRUST_IN_COSTS + seen) / (_TRUST_IN_COSTS + expected)
            pool += weights[index]
            predicted += expected
    if rates:
        # What ran cost something, even if no sample fell in it.
        scale = max(pool, per_sample * min(predicted, 0.5)) / sum(rates.values())
        for index, rate in rates.items():
            weights[index] = rate * scale
    return _normalised(weights)


def energy_fractions(tallies: Sequence[Tally], costs: Sequence[int]) -> list[float]:
    return fractions([t.samples for t in tallies], [t.joules for t in tallies], costs)


def _normalised(weights: Sequence[float]) -> list[float]:
    total = sum(weights)
    return [weight / total if total else 1 / len(weights) for weight in weights]
