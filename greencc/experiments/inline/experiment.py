"""Profiles, searches on exact counts, and then lets fresh runs of probe-free builds decide."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from greencc.analysis.compare.comparison import Comparison, compare, stopping_rule
from greencc.base.errors import Absent, Failed, GreenccError
from greencc.base.notices import Notice
from greencc.base.statistics import Looks
from greencc.driver.inline_plan import DEFAULT_THRESHOLD, Rule
from greencc.driver.plan import Step
from greencc.experiments.inline.behaviour import Behaviour
from greencc.experiments.inline.builder import Build, Builder, Recipe
from greencc.experiments.inline.callgraph import read_graph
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
from greencc.experiments.inline.tools import run_step
from greencc.measure.series import Procedure, Trial, run_series
from greencc.record.recording import Recording
from greencc.tracers.request import Request

REFERENCES = {
    "O3": "-O3",
    "thinlto": "ThinLTO",
    "pgo": "PGO",
    "blanket": f"blanket threshold {DEFAULT_THRESHOLD}",
}
"""What each is called in a report, by the name that `--reference` takes."""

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
    stop_early: bool


def _variant(name: str, role: str, rules: Rules, build: Build) -> Variant:
    return Variant(name, role, rules, build.program, build.code_bytes, build.compile_seconds)


class Experiment:
    def __init__(self, builder: Builder, design: Design, show: Callable[[str], None]) -> None:
        self._builder, self._design, self._show = builder, design, show
        show(f"Building the baseline from {len(builder.project.units)} source(s)")
        build = builder.build(Recipe())
        self._behaviour = Behaviour(
            design.arguments, build, design.check_output, design.request.show_stderr
        )
        self._baseline = _variant("baseline", BASELINE, (), build)
        self._limit_bytes = math.floor(build.code_bytes * (1 + design.max_growth))
        self._by_code = {build.fingerprint: replace(self._baseline, rejected=_UNCHANGED)}
        self._unbuilt: list[Variant] = []

    def run(self) -> Result:
        design = self._design
        if knobs := self._knobs():
            self._show(f"Tuning {len(knobs)} threshold(s) for up to {design.effort.seconds:g} s")
            room_bytes = self._limit_bytes - self._builder.build(Recipe()).code_bytes
            search(knobs, self._score_all, room_bytes, design.effort)
        tried = [one for one in self._by_code.values() if one.rules] + self._unbuilt
        references = [self._reference(name) for name in design.references]
        variants = [self._baseline, *self._finalists(tried), *references]
        comparison = self._measure([one for one in variants if not one.rejected])
        warnings = list(comparison.warnings)
        if status := self._behaviour.status:
            cause = f"The program exits with status {status}"
            warnings.insert(0, Notice("program-fails", cause, "Check its arguments"))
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
            label, toolchain = builder.project.label, builder.toolchain
            graphs = {label(unit): read_graph(path, toolchain) for unit, path in files.items()}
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
        """Return the builds that succeed. Some fail, as when inlining breaks inline assembly."""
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
        variant = _variant("", FINALIST, rules, build)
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

    def _reference(self, name: str) -> Variant:
        self._show(f"Building the reference: {REFERENCES[name]}")
        try:
            build = self._builder.build(Recipe(flags=self._reference_flags(name)))
        except GreenccError as error:  # the search's results are worth having without it
            return Variant(REFERENCES[name], REFERENCE, rejected=str(error))
        variant = _variant(REFERENCES[name], REFERENCE, (), build)
        return replace(variant, rejected=self._behaviour.fault(build))

    def _reference_flags(self, name: str) -> tuple[str, ...]:
        """Return the flags of a build that needs no plan. For PGO, this runs the training."""
        toolchain, scratch = self._builder.toolchain, self._builder.scratch
        if name == "O3":
            return ("-O3",)
        if name == "blanket":
            return "-mllvm", f"-inline-threshold={DEFAULT_THRESHOLD}"
        if name == "thinlto":
            if (lld := toolchain.tool("ld.lld")) is None:
                raise Absent("lld is missing", f"run `sudo apt install lld-{toolchain.major}`")
            return "-flto=thin", "-fuse-ld=lld", f"--ld-path={lld}"
        raw, merged = scratch / "training", scratch / "training.profdata"
        merge = [toolchain.require("llvm-profdata"), "merge", str(raw), "-o", str(merged)]
        trainer = self._builder.build(Recipe(flags=("-fprofile-generate",)))
        self._behaviour.observe(trainer, variables={"LLVM_PROFILE_FILE": f"{raw}/%m.profraw"})
        run_step(Step("merge", merge), str(scratch), "merge the training profiles")
        return (f"-fprofile-use={merged}",)

    def _measure(self, entrants: list[Variant]) -> Comparison:
        design, repeats = self._design, self._design.procedure.repeats
        commands = (self._behaviour.command(one.program) for one in entrants if one.program)
        requests = [replace(design.request, command=command) for command in commands]
        trials: list[Trial] = []

        def take(trial: Trial, _: Recording) -> None:
            trials.append(trial)
            self._show(f"{trial.number} of {len(requests) * repeats} runs\r")

        at_most = " at most" * design.stop_early
        self._show(f"Measuring {len(requests)} build(s), {repeats} runs each{at_most}")
        test = design.alpha, design.metric, Looks(repeats) if design.stop_early else None
        is_clear = stopping_rule(trials, len(requests), *test)
        run_series(requests, design.procedure, take, is_clear=is_clear)
        comparison = compare([one.name for one in entrants], trials, *test)
        for variant, candidate in zip(entrants, comparison.candidates, strict=True):
            variant.summary = candidate.summaries[design.metric]
            variant.difference = candidate.differences.get(design.metric)
        return comparison
