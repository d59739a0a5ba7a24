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
    return shape.own * (0.6 if used == {"-O0"} else 0.015 if used & {*_LEVELS} else 0.2)


def candidates(bench: Bench, best: Variant) -> list[Variant]:
    used = _levels_in_use(bench)
    # Beside optimised files, one at -O0 is so for a reason.
    unless = ("-Ofast",) if used == {"-O0"} else ("-Ofast", "-O0")
    choices = (Choice("level", one, (one,), (one,), unless=unless) for one in _LEVELS)
    recipes = {one.name: best.recipe.using(one) for one in choices if used != {one.name}}
    return bench.variants(best, {one: retrained(bench, recipe) for one, recipe in recipes.items()})


def _levels_in_use(bench: Bench) -> set[str]:
    units = bench.builder.project.units.values()
    return {next((w for w in reversed(unit.words) if w.startswith("-O")), "-O0") for unit in units}
