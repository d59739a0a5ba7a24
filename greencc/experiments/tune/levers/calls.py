"""Calls that skip the PLT: through the GOT to other libraries, and directly within one's own."""

from greencc.driver.tuning import Choice
from greencc.experiments.tune.bench import Bench
from greencc.experiments.tune.lever import Pointless
from greencc.experiments.tune.result import Variant
from greencc.experiments.tune.shape import Shape

_LEAST_SHARE = 0.002
_THROUGH_THE_GOT = Choice(
    "plt",
    "no PLT",
    ("-fno-plt",),
    caveat="Library functions are bound at start-up, so a missing one stops the program then.",
)
_DIRECT = Choice(
    "plt",
    "direct calls",
    ("-fno-plt", "-fno-semantic-interposition"),
    ("-Wl,-Bsymbolic-functions",),
    caveat=f"{_THROUGH_THE_GOT.caveat} A shared library's calls to its own functions can no longer "
    "be interposed, as by LD_PRELOAD.",
)


def promise(bench: Bench, shape: Shape) -> float:
    if bench.builder.project.has_shared_library:
        return 0.02 + 3 * shape.plt  # binding within the library also lets LTO inline there
    if shape.plt < _LEAST_SHARE:
        raise Pointless(f"the PLT takes {shape.plt:.1%} of the energy")
    return shape.plt


def candidates(bench: Bench, best: Variant) -> list[Variant]:
    choice = _DIRECT if bench.builder.project.has_shared_library else _THROUGH_THE_GOT
    return bench.variants(best, {choice.name: best.recipe.using(choice)})
