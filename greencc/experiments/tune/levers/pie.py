"""A program at a fixed address."""

from greencc.driver.tuning import Choice
from greencc.experiments.tune.bench import Bench
from greencc.experiments.tune.lever import Pointless
from greencc.experiments.tune.result import Variant
from greencc.experiments.tune.shape import Shape

_CHOICE = Choice(
    "no-pie",
    "no PIE",
    program_compile=("-fno-pie",),
    program_link=("-no-pie",),
    unless=("-static-pie",),
    caveat="The program's code is at a fixed address, which makes a flaw easier to exploit.",
)


def promise(_: Bench, shape: Shape) -> float:
    return 0.02 * shape.own


def candidates(bench: Bench, best: Variant) -> list[Variant]:
    if (calls := best.recipe.choice("plt")) and calls.link:
        raise Pointless("with direct calls, a library's function would have two addresses")
    return bench.variants(best, {_CHOICE.name: best.recipe.using(_CHOICE)})
