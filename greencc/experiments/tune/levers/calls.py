"""Calls that skip the PLT: through the GOT to other libraries, and directly within one's own."""

from dataclasses import replace

from greencc.driver.tuning import Choice
from greencc.experiments.tune.bench import Bench
from greencc.experiments.tune.lever import Pointless
from greencc.experiments.tune.levers.lto import lld_flags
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
    # An inline function is weak, and must keep one address in the whole program.
    ("-Wl,-Bsymbolic-non-weak-functions",),
    caveat=f"{_THROUGH_THE_GOT.caveat} A shared library's calls to its own functions can no longer "
    "be interposed, as by LD_PRELOAD, and the programs that use it must be PIE.",
)


def promise(bench: Bench, shape: Shape) -> float:
    if bench.builder.project.has_shared_library:
        return 0.02 + 3 * shape.plt  # binding within the library also lets LTO inline there
    if shape.plt < _LEAST_SHARE:
        raise Pointless(f"the PLT takes {shape.plt:.1%} of the energy")
    return shape.plt


def candidates(bench: Bench, best: Variant) -> list[Variant]:
    project, choice = bench.builder.project, _THROUGH_THE_GOT
    # A program at a fixed address would see a library's function at another address than it does.
    if project.has_shared_library and "-no-pie" not in project.links[-1].words:
        choice = replace(_DIRECT, link=(*lld_flags(bench.builder.toolchain), *_DIRECT.link))
    return bench.variants(best, {choice.name: best.recipe.using(choice)})
