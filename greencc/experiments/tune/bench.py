"""Where levers try their ideas: it builds variants, checks them, and runs them in turns."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import mkdtemp

from greencc.base.errors import Failed, GreenccError
from greencc.experiments.tune.behaviour import Behaviour
from greencc.experiments.tune.builder import Build, Builder
from greencc.experiments.tune.recipe import Recipe
from greencc.experiments.tune.result import (
    BASELINE,
    FINALIST,
    REFERENCE,
    TOO_LARGE,
    UNCHANGED,
    Skipped,
    Variant,
)
from greencc.experiments.tune.scripts import Script
from greencc.measure.basis import MeterLost
from greencc.measure.series import Procedure, RunFailed, Trial, run_series
from greencc.tracers.request import Request

_REPORT_SHARE = 0.03  # of the budget, for what comes before and after the bench


@dataclass(frozen=True)
class Design:
    """What to run, and how to judge it."""

    arguments: list[str]
    request: Request
    repeats: int
    alpha: float
    metric: str
    max_growth: float | None = None
    check_output: bool = True
    stop_early: bool = False
    budget_seconds: float = math.inf
    training: Sequence[str] = ()
    """Shell commands. With none, PGO is trained on the command that is judged."""
    test: str | None = None


class Bench:
    """Starts by building the baseline and learning how it behaves."""

    def __init__(self, builder: Builder, design: Design, show: Callable[[str], None]) -> None:
        self.end = time.monotonic() + design.budget_seconds * (1 - _REPORT_SHARE)
        self.builder, self.design, self.show = builder, design, show
        self.training = [Script("--train", text, builder) for text in design.training]
        self._test = Script("--test", design.test, builder) if design.test else None
        self.tried: list[Variant] = []
        self.skipped: list[Skipped] = []
        self._request = design.request
        show(f"Building the baseline from {len(builder.project.units)} source(s)")
        build = builder.build(Recipe())
        self.baseline = Variant("baseline", BASELINE, build=build)
        self.behaviour = Behaviour(
            design.arguments, build, design.check_output, design.request.show_stderr
        )
        self.behaviour.seconds_left = builder.seconds_left
        self.run_seconds = self.behaviour.seconds
        """The wall time of a measured run, as last seen."""
        growth = design.max_growth
        self.limit_bytes = None if growth is None else math.floor(build.code_bytes * (1 + growth))
        self._passed = {self.baseline}
        if self._test and (status := self._test.run(Recipe(), explain=True)):
            cause = f"--test `{self._test.text}` fails on the baseline, with status {status}"
            raise Failed(cause, "mend that first")

    @property
    def is_held_out(self) -> bool:
        """Whether PGO is trained without the command that is judged."""
        return bool(self.training) and not any(s.runs(self.design.arguments) for s in self.training)

    def new_folder(self) -> Path:
        """Return an empty folder for a choice's files."""
        return Path(mkdtemp(dir=self.builder.scratch))

    def variants(
        self, parent: Variant, recipes: Mapping[str, Recipe], role: str = FINALIST
    ) -> list[Variant]:
        """Build and check named recipes. Those that must not be used say why."""
        builds = self.builder.build_all(list(recipes.values()))
        variants = []
        for (name, recipe), build in zip(recipes.items(), builds, strict=True):
            variant = Variant(name, role, recipe, parent)
            if isinstance(build, GreenccError):
                variant.rejected = str(build)
            else:
                variant.build, variant.rejected = build, self._fault(build, parent, role)
            variants.append(variant)
        self.tried += variants if role == FINALIST else []
        return variants

    def _fault(self, build: Build, parent: Variant, role: str) -> str | None:
        if role != REFERENCE and parent.build and build.fingerprint == parent.build.fingerprint:
            return UNCHANGED
        if role != REFERENCE and not self.fits(build):
            return TOO_LARGE
        return self.behaviour.fault(build)

    def fits(self, build: Build) -> bool:
        return self.limit_bytes is None or build.code_bytes <= self.limit_bytes

    def passes_test(self, variant: Variant) -> bool:
        """Run the user's test on a variant, once, and reject the variant if that fails."""
        if self._test and not variant.rejected and variant not in self._passed:
            self.show(f"Testing {variant.name}\r")
            try:
                if status := self._test.run(variant.recipe):
                    variant.rejected = f"the test command fails with status {status}"
            except GreenccError as error:
                variant.rejected = str(error)
            self._passed.add(variant)
        return not variant.rejected

    def run(
        self,
        entrants: Sequence[Variant],
        rounds: int,
        trials: list[Trial],
        is_clear: Callable[[int], bool] | None = None,
    ) -> bool:
        """Run builds in turns, and add to `trials`. If one fails, reject it and return False.

        If the meter is lost, the runs are made again, and they and all later ones are modelled.
        """
        commands = (self.behaviour.command(one.build.program) for one in entrants if one.build)
        requests = [replace(self._request, command=command) for command in commands]
        started, before = time.monotonic(), len(trials)

        def take(trial: Trial, _: object) -> None:
            trials.append(trial)
            self.show(f"{trial.number} of {len(requests) * rounds} runs\r")

        try:
            run_series(requests, Procedure(rounds, warmups=0), take, is_clear=is_clear)
        except MeterLost as lost:
            if self._request.require_measured:
                raise
            self._request = replace(self._request, earlier_doubt=lost)
            del trials[before:]
            return self.run(entrants, rounds, trials, is_clear)
        except RunFailed as error:
            if entrants[error.command] is self.baseline:
                raise
            for variant in entrants:  # what was built on it has the same fault
                if entrants[error.command] in variant.lineage():
                    variant.rejected = "exit status differs in some runs"
            return False
        self.run_seconds = (time.monotonic() - started) / (len(trials) - before)
        return True
