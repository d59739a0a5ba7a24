"""The optimisation level."""

from greencc.driver.tuning import Choice
from greencc.experiments.tune.bench import Bench
from greencc.experiments.tune.lever import Pointless
from greencc.experiments.tune.levers.pgo import retrained
from greencc.experiments.tune.result import Variant
from greencc.experiments.tune.shape import Shape

_LEVELS = ("-O2", "-O3")


def promise(bench: Bench, shape: Shape) -> float:
    used = _levels_in_use(bench)
    if "-Ofast" in used:
        raise Pointless("leaving -Ofast would change floating-point results")
    return shape.own * (0.6 if "-O0" in used else 0.015 if used <= {*_LEVELS} else 0.2)


def candidates(bench: Bench, best: Variant) -> list[Variant]:
    others = (level for level in _LEVELS if _levels_in_use(bench) != {level})
    recipes = {one: best.recipe.using(Choice("level", one, (one,), (one,))) for one in others}
    return bench.variants(best, {one: retrained(bench, recipe) for one, recipe in recipes.items()})


def _levels_in_use(bench: Bench) -> set[str]:
    units = bench.builder.project.units.values()
    return {next((w for w in reversed(unit.words) if w.startswith("-O")), "-O0") for unit in units}
