"""greencc's own inline plans, searched on exact counts."""

import math
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from greencc.base.errors import Failed, GreenccError
from greencc.driver.inline_plan import Rule
from greencc.driver.response import split
from greencc.driver.tuning import INLINE_FILE, Choice
from greencc.experiments.tune.bench import Bench
from greencc.experiments.tune.builder import Build
from greencc.experiments.tune.inline.callgraph import CallGraph, read_graph
from greencc.experiments.tune.inline.evolution import Effort, Knob, Rules, search
from greencc.experiments.tune.inline.sites import hot_calls, hot_knobs
from greencc.experiments.tune.lever import Pointless
from greencc.experiments.tune.recipe import Recipe
from greencc.experiments.tune.result import UNCHANGED, Variant
from greencc.experiments.tune.shape import Shape
from greencc.profile.model import Run
from greencc.tracers.request import Tracing

_CHOICE = Choice(
    "inline", "inline plan", files=(INLINE_FILE,), caveat="Only greencc can apply an inline plan."
)
_BITCODE = Choice("bitcode", "bitcode", ("-emit-llvm",))
_ANNOTATION = re.compile(rb"aggressiveInline|GREENCC_AGGRESSIVE_INLINE")
_PRICE_OF_SIZE = 0.02  # counts miss the instruction cache, so code has to earn a little
_REJECTED_SCORE = 10.0  # above any ratio of counted joules that is worth telling apart
_USUAL_GROWTH = 0.25
_TRIALS_IN_TUNE = 2


@dataclass(frozen=True)
class Inlining:
    """How to look for plans."""

    effort: Effort = field(default_factory=Effort)
    chosen: Rules = ()
    """The user's choice of functions. With none, a profile picks them."""
    cost: int | None = None
    objective: str = "energy"
    callees: int = 24
    finalists: int = 3

    def candidates(self, bench: Bench, best: Variant) -> list[Variant]:
        finalists = _Plans(bench, best, self).ranked()[: self.finalists]
        for number, variant in enumerate(finalists, 1):
            variant.name = f"plan {number}"
        return finalists


def promise(_: Bench, shape: Shape) -> float:
    return 0.01 * shape.own


def candidates(bench: Bench, best: Variant) -> list[Variant]:
    seconds = bench.builder.seconds_left() / 3
    effort = Effort(seconds=seconds, trials=_TRIALS_IN_TUNE, workers=bench.builder.workers)
    plans = _Plans(bench, best, Inlining(effort)).ranked()
    counts_less = [one for one in plans if (one.counted_joules or 0) < (best.counted_joules or 0)]
    if not counts_less:
        raise Pointless("no hot call is left whose inlining lowers the counts")
    return counts_less[:1]


class _Plans:
    """The plans that have been built on top of one variant."""

    def __init__(self, bench: Bench, parent: Variant, how: Inlining) -> None:
        assert parent.build
        self._bench, self._builder, self._parent, self._how = bench, bench.builder, parent, how
        self._parent_bytes = parent.build.code_bytes
        self._limit_bytes = bench.limit_bytes or self._parent_bytes * (1 + _USUAL_GROWTH)
        self._by_code = {parent.build.fingerprint: replace(parent, rejected=UNCHANGED)}

    def ranked(self) -> list[Variant]:
        effort = self._how.effort
        if knobs := self._knobs():
            self._bench.show(f"Tuning {len(knobs)} threshold(s) for up to {effort.seconds:.0f} s")
            search(knobs, self._score_all, int(self._limit_bytes - self._parent_bytes), effort)
        return sorted((one for one in self._by_code.values() if not one.rejected), key=self._score)

    def _count(self, recipe: Recipe) -> Run:
        build = self._builder.build(replace(recipe, probes=True))
        return self._bench.behaviour.profile(build, Tracing.COUNT)

    def _knobs(self) -> list[Knob]:
        self._bench.show("Counting calls")
        run = self._count(self._parent.recipe)
        if not run.totals.counted_joules:
            raise Failed("nothing was counted in the program", "build it without -fsanitize")
        self._parent.counted_joules = run.totals.counted_joules
        knobs = [Knob((rule,)) for rule in self._how.chosen]
        if not knobs:
            calls = hot_calls(run)
            hot = hot_knobs(calls, self._graphs({name for pair in calls for name in pair if name}))
            if self._parent.recipe.choice("pgo"):  # unrolled recursion would not fit the profile
                hot = [knob for knob in hot if not knob.is_recursive]
            knobs = [Knob((Rule("marked"),))] * self._has_annotations() + hot[: self._how.callees]
        return [
            replace(knob, rules=tuple(rule._replace(cost=self._how.cost) for rule in knob.rules))
            for knob in knobs
        ]

    def _graphs(self, symbols: set[str]) -> dict[str, CallGraph]:
        """Return the calls that are left in each source whose object mentions a symbol."""
        builder, recipe = self._builder, self._parent.recipe
        names, files = [symbol.encode() for symbol in symbols], builder.objects(recipe)
        units = [u for u, path in files.items() if any(map(path.read_bytes().__contains__, names))]
        files = builder.objects(recipe.without("lto").using(_BITCODE), units)
        return {builder.project.label(u): read_graph(files[u], builder.toolchain) for u in units}

    def _has_annotations(self) -> bool:
        """Whether a source, or a header that is not the system's, marks a function."""
        files = set()
        for key, path in self._builder.objects(Recipe()).items():
            unit, listing = self._builder.project.units[key], path.with_suffix(".d")
            names = split(listing.read_text(errors="surrogateescape")) if listing.exists() else []
            files |= {Path(unit.directory, name.strip()) for name in [unit.file, *names[1:]]}
        own = (path for path in files if path.is_file() and path.name != "greencc.h")
        return any(_ANNOTATION.search(path.read_bytes()) for path in own)

    def _score_all(self, plans: list[Rules]) -> list[float]:
        recipes = [replace(self._parent.recipe.using(_CHOICE), rules=rules) for rules in plans]
        scores = [*map(self._score_of, recipes, self._build_all(recipes))]
        first = self._parent.counted_joules or math.nan
        least = min(one.counted_joules or first for one in self._by_code.values())
        self._bench.show(
            f"{len(self._by_code) - 1} variant(s), "
            f"the best {least / first - 1:+.1%} in counted energy\r"
        )
        return scores

    def _build_all(self, recipes: list[Recipe]) -> list[Build | GreenccError]:
        """Build the plans, and in parallel the builds with probes that the new ones will need."""
        builds = self._builder.build_all(recipes)
        new = {
            build.fingerprint: replace(recipe, probes=True)
            for recipe, build in reversed([*zip(recipes, builds, strict=True)])
            if isinstance(build, Build) and self._bench.fits(build)
        }
        self._builder.build_all([one for code, one in new.items() if code not in self._by_code])
        return builds

    def _score_of(self, recipe: Recipe, build: Build | GreenccError) -> float:
        if isinstance(build, Build) and build.fingerprint in self._by_code:
            return self._score(self._by_code[build.fingerprint])
        (variant,) = self._bench.variants(self._parent, {_CHOICE.name: recipe})
        if variant.build is None:
            return 2 * _REJECTED_SCORE
        self._by_code[variant.build.fingerprint] = variant
        if not variant.rejected:
            variant.counted_joules = self._count(recipe).totals.counted_joules
        return self._score(variant)

    def _score(self, variant: Variant) -> float:
        size = (variant.code_bytes or 0) / self._limit_bytes
        if variant.rejected not in (None, UNCHANGED):
            return _REJECTED_SCORE + size  # smaller is nearer to the limit, which guides the search
        if self._how.objective == "size":
            return -size
        first = self._parent.counted_joules or math.nan
        return (variant.counted_joules or first) / first + _PRICE_OF_SIZE * size
