"""All the instructions of this machine's processor."""

import os

from greencc.driver.tuning import Choice
from greencc.experiments.tune.bench import Bench
from greencc.experiments.tune.lever import Pointless
from greencc.experiments.tune.levers.pgo import retrained
from greencc.experiments.tune.result import Variant
from greencc.experiments.tune.shape import Shape

_CAVEAT = "The program runs only on processors like the one that builds it."


def promise(bench: Bench, shape: Shape) -> float:
    words = bench.builder.project.compile_words()
    if any(word.startswith(("-march=", "-mcpu=", "-mfma", "-mavx512")) for word in words):
        raise Pointless("the build chooses a processor already")
    return 0.05 * shape.own


def candidates(bench: Bench, best: Variant) -> list[Variant]:
    # Fused multiply-adds round differently. Plain x86-64 has none, and AArch64 always has.
    is_x86 = os.uname().machine == "x86_64"
    flags = ("-march=native", "-ffp-contract=off") if is_x86 else ("-mcpu=native",)
    recipe = best.recipe.using(Choice("native", flags[0], flags, caveat=_CAVEAT))
    return bench.variants(best, {flags[0]: retrained(bench, recipe)})
