"""What the search knows of a lever. The levers themselves are in `levers/`."""

from collections.abc import Callable
from dataclasses import dataclass

from greencc.experiments.tune.bench import Bench
from greencc.experiments.tune.result import Variant
from greencc.experiments.tune.shape import Shape


class Pointless(Exception):
    """A lever does not apply to this program. The message says why."""


@dataclass(frozen=True)
class Lever:
    name: str
    candidates: Callable[[Bench, Variant], list[Variant]]
    """Builds variants on top of the best so far. It may raise Pointless, or a GreenccError."""
    promise: Callable[[Bench, Shape], float]
    """Guesses the share that it will save, to steer the search. It may raise Pointless."""
    builds: int = 1
    """How many full builds it takes, one after the other. A link alone counts as none."""
    retrains: bool = False
    """It changes the code that a PGO profile describes."""
    after: tuple[str, ...] = ()
    """The levers that have their turn first."""
    least_gain: float = 0.005
    option: str = ""
    """The option that must ask for it."""
