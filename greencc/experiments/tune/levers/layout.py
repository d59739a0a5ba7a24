"""Orders each function's blocks by the profile with LLVM's Ext-TSP, for fewer taken branches."""

from dataclasses import replace

from greencc.driver.tuning import Choice, toolchain_name
from greencc.experiments.tune.bench import Bench
from greencc.experiments.tune.lever import Pointless
from greencc.experiments.tune.result import Variant
from greencc.experiments.tune.shape import Shape

_OPTION = "-enable-ext-tsp-block-placement"


def promise(_: Bench, shape: Shape) -> float:
    return 0.015 * shape.own


def candidates(bench: Bench, best: Variant) -> list[Variant]:
    if not best.recipe.choice("pgo"):
        raise Pointless("PGO is needed first, and is not in use")
    choice = Choice("layout", "block layout", toolchain=toolchain_name(bench.builder.toolchain))
    if best.recipe.choice("lto"):
        choice = replace(choice, link=(f"-Wl,-mllvm,{_OPTION}",))
    else:
        choice = replace(choice, compile=("-mllvm", _OPTION))
    return bench.variants(best, {choice.name: best.recipe.using(choice)})
