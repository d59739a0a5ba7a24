"""Builds that users know, to measure beside what a search found."""

from collections.abc import Sequence

from greencc.base.errors import GreenccError
from greencc.driver.inline_plan import DEFAULT_THRESHOLD
from greencc.driver.tuning import Choice
from greencc.experiments.tune.bench import Bench
from greencc.experiments.tune.levers import lto, pgo
from greencc.experiments.tune.recipe import Recipe
from greencc.experiments.tune.result import REFERENCE, TOO_LARGE, Variant

REFERENCES = {
    "O3": "-O3",
    "thinlto": lto.THIN,
    "pgo": "PGO",
    "blanket": f"blanket threshold {DEFAULT_THRESHOLD}",
}
"""What each is called in a report, by the name that `inline --reference` takes."""
STOCK = "PGO with ThinLTO"

_FLAGS = {"O3": ("-O3",), "blanket": ("-mllvm", f"-inline-threshold={DEFAULT_THRESHOLD}")}


def named_references(names: Sequence[str], bench: Bench, _: Variant) -> list[Variant]:
    variants = []
    for name in names:
        title = REFERENCES[name]
        bench.show(f"Building the reference: {title}")
        try:
            variants += bench.variants(bench.baseline, {title: _recipe(bench, name)}, REFERENCE)
        except GreenccError as error:  # the search's results are worth having without it
            variants.append(Variant(title, REFERENCE, rejected=str(error)))
    return variants


def _recipe(bench: Bench, name: str) -> Recipe:
    if name == "pgo":
        return pgo.trained(bench, Recipe())
    if name == "thinlto":
        return Recipe((lto.choice(bench.builder.toolchain, lto.THIN),))
    return Recipe((Choice(name, name, _FLAGS[name], _FLAGS[name]),))


def stock_reference(bench: Bench, best: Variant) -> list[Variant]:
    """Return PGO with ThinLTO, if the search trained a profile and tried LTO. It can win too."""
    profiled = (one.recipe for one in bench.tried if one.recipe.choice("pgo") and one.build)
    recipe = next(profiled, None)
    if not recipe or not any(one.recipe.choice("lto") and one.build for one in bench.tried):
        return []
    # The profile describes the code only together with the levers that shaped it.
    kept = tuple(one for one in recipe.choices if one.lever in ("level", "native", "pgo"))
    recipe = Recipe(kept).using(lto.choice(bench.builder.toolchain, lto.THIN))
    if any(recipe == one.recipe for one in best.lineage()):
        return []
    bench.show(f"Building the reference: {STOCK}")
    name = " and ".join([STOCK, *(one.name for one in kept if one.lever != "pgo")])
    (variant,) = bench.variants(bench.baseline, {name: recipe}, REFERENCE)
    if variant.build and not bench.fits(variant.build):
        variant.rejected = TOO_LARGE
    return [variant]
