"""Profiles, searches on exact counts, and then lets fresh runs of probe-free builds decide."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from greencc.analysis.compare.comparison import Comparison, compare
from greencc.base.errors import Failed, GreenccError
from greencc.base.notices import Notice
from greencc.driver.inline_plan import Rule
from greencc.experiments.inline.behaviour import Behaviour
from greencc.experiments.inline.builder import Build, Builder, Recipe
from greencc.experiments.inline.callgraph import read_graph
from greencc.experiments.inline.references import REFERENCES, reference_recipe
from greencc.experiments.inline.result import (
    BASELINE,
    FINALIST,
    REFERENCE,
    TOO_LARGE,
    Result,
    Variant,
)
from greencc.experiments.inline.search import Effort, Knob, Rules, search
from greencc.experiments.inline.sites import hot_calls, hot_knobs
from greencc.measure.series import Procedure, Trial, run_series
from greencc.record.recording import Recording
from greencc.tracers.request import Request

_UNCHANGED = "the code is the baseline's"
_PRICE_OF_SIZE = 0.02  # counts miss the instruction cache, so code has to earn a little
_REJECTED_SCORE = 10.0  # above any ratio of counted joules that is worth telling apart


@dataclass(frozen=True)
class Design:
    arguments: list[str]
    chosen: Rules
    """The user's choice of functions. With none, a profile picks them."""
    cost: int | None
    max_growth: float
    objective: str
    callees: int
    finalists: int
    references: list[str]
    effort: Effort
    check_output: bool
    request: Request
    procedure: Procedure
    alpha: float
    metric: str


class Experiment:
    def __init__(self, builder: Builder, design: Design, show: Callable[[str], None]) -> None:
        self._builder, self._design, self._show = builder, design, show
        show(f"Building the baseline from {len(builder.project.units)} source(s)")
        build = builder.build(Recipe())
        self._behaviour = Behaviour(design.arguments, build, design.check_output)
        self._baseline = Variant("baseline", BASELINE, (), build.code_bytes, build.compile_seconds)
        self._limit_bytes = math.floor(build.code_bytes * (1 + design.max_growth))
        self._by_code = {build.fingerprint: replace(self._baseline, rejected=_UNCHANGED)}
        self._unbuilt: list[Variant] = []
        self._warnings: list[Notice] = []
        if status := self._behaviour.status:
            self._warnings.append(
                Notice(
                    "program-fails",
                    f"The program exits with status {status}",
                    "Check its arguments",
                )
            )

    def run(self) -> Result:
        design = self._design
        baseline = self._builder.build(Recipe())
        if knobs := self._knobs():
            self._show(f"Tuning {len(knobs)} threshold(s) for up to {design.effort.seconds:g} s")
            search(knobs, self._score_all, self._limit_bytes - baseline.code_bytes, design.effort)
        tried = [one for one in self._by_code.values() if one.rules] + self._unbuilt
        entrants = [(self._baseline, baseline)]
        entrants += [
            (one, self._builder.build(Recipe(one.rules))) for one in self._finalists(tried)
        ]
        references = [self._reference(name) for name in design.references]
        comparison = self._measure([*entrants, *((one, b) for one, b in references if b)])
        variants = [variant for variant, _ in (*entrants, *references)]
        warnings = [*self._warnings, *comparison.warnings]
        return Result(variants, tried, self._limit_bytes, design.objective, comparison, warnings)

    def _knobs(self) -> list[Knob]:
        design, builder = self._design, self._builder
        self._show("Counting the baseline's calls")
        run = self._behaviour.count(builder.build(Recipe(probes=True)))
        if not run.totals.counted_joules:
            raise Failed(
                "nothing was counted in the program", "build it without -flto or -fsanitize"
            )
        self._baseline.counted_joules = run.totals.counted_joules
        knobs = [Knob((rule,)) for rule in design.chosen]
        if not knobs:
            calls = hot_calls(run)
            files = builder.bitcode_with({symbol for pair in calls for symbol in pair if symbol})
            graphs = {
                builder.project.label(builder.project.units[unit]): read_graph(
                    path, builder.toolchain
                )
                for unit, path in files.items()
            }
            marked = [Knob((Rule("marked"),))] if builder.has_annotations() else []
            knobs = marked + hot_knobs(calls, graphs)[: design.callees]
        return [
            replace(knob, rules=tuple(rule._replace(cost=design.cost) for rule in knob.rules))
            for knob in knobs
        ]

    def _score_all(self, plans: list[Rules]) -> list[float]:
        builds = self._build_all(plans)
        new = {b.fingerprint: r for r, b in builds.items() if b.fingerprint not in self._by_code}
        fitting = (rules for rules in new.values() if builds[rules].code_bytes <= self._limit_bytes)
        self._builder.prepare([Recipe(rules, probes=True) for rules in fitting])
        self._by_code |= {code: self._try(rules, builds[rules]) for code, rules in new.items()}
        least = min(one.counted_joules or self._counted_baseline for one in self._by_code.values())
        self._show(
            f"{len(self._by_code) - 1} variant(s), "
            f"the best {least / self._counted_baseline - 1:+.1%} in counted energy\r"
        )
        scores = {rules: self._score(self._by_code[b.fingerprint]) for rules, b in builds.items()}
        return [scores.get(rules, 2 * _REJECTED_SCORE) for rules in plans]

    def _build_all(self, plans: list[Rules]) -> dict[Rules, Build]:
        """Those that build. Inlining can break inline assembly, for one."""
        with suppress(GreenccError):  # each meets its own error again below
            self._builder.prepare([Recipe(rules) for rules in plans])
        builds = {}
        for rules in plans:
            try:
                builds[rules] = self._builder.build(Recipe(rules))
            except GreenccError as error:
                self._unbuilt.append(Variant("", FINALIST, rules, rejected=str(error)))
        return builds

    @property
    def _counted_baseline(self) -> float:
        return self._baseline.counted_joules or math.nan

    def _try(self, rules: Rules, build: Build) -> Variant:
        variant = Variant("", FINALIST, rules, build.code_bytes, build.compile_seconds)
        too_large = build.code_bytes > self._limit_bytes
        variant.rejected = TOO_LARGE if too_large else self._behaviour.fault(build)
        if not variant.rejected:
            run = self._behaviour.count(self._builder.build(Recipe(rules, probes=True)))
            variant.counted_joules = run.totals.counted_joules
        return variant

    def _score(self, variant: Variant) -> float:
        size = (variant.code_bytes or 0) / self._limit_bytes
        if variant.rejected not in (None, _UNCHANGED):
            return _REJECTED_SCORE + size  # smaller is nearer to the limit, which guides the search
        if self._design.objective == "size":
            return -size
        counted = (variant.counted_joules or self._counted_baseline) / self._counted_baseline
        return counted + _PRICE_OF_SIZE * size

    def _finalists(self, tried: list[Variant]) -> list[Variant]:
        ranked = sorted((one for one in tried if not one.rejected), key=self._score)
        finalists = ranked[: self._design.finalists]
        for number, variant in enumerate(finalists, 1):
            variant.name = f"plan {number}"
        return finalists

    def _reference(self, name: str) -> tuple[Variant, Build | None]:
        variant = Variant(REFERENCES[name], REFERENCE)
        self._show(f"Building the reference: {variant.name}")
        try:
            build = self._builder.build(reference_recipe(name, self._builder, self._behaviour))
        except GreenccError as error:  # the search's results are worth having without it
            variant.rejected = str(error)
            return variant, None
        variant.code_bytes, variant.compile_seconds = build.code_bytes, build.compile_seconds
        variant.rejected = self._behaviour.fault(build)
        return variant, None if variant.rejected else build

    def _measure(self, entrants: list[tuple[Variant, Build]]) -> Comparison:
        design, repeats = self._design, self._design.procedure.repeats
        requests = [
            replace(design.request, command=self._behaviour.command(b)) for _, b in entrants
        ]
        trials: list[Trial] = []

        def take(trial: Trial, _: Recording) -> None:
            trials.append(trial)
            self._show(f"{trial.number} of {len(requests) * repeats} runs\r")

        self._show(f"Measuring {len(requests)} build(s), {repeats} runs each")
        run_series(requests, design.procedure, take)
        comparison = compare([one.name for one, _ in entrants], trials, design.alpha, design.metric)
        for (variant, _), candidate in zip(entrants, comparison.candidates, strict=True):
            variant.summary = candidate.summaries[design.metric]
            variant.difference = candidate.differences.get(design.metric)
        return comparison
