"""Makes the runs that the checks need, with whatever of a meter and Intel PT the machine has."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from statistics import fmean

from greencc.analysis.accuracy import checks
from greencc.analysis.accuracy.checks import Assessment
from greencc.analysis.accuracy.references import find_reference
from greencc.analysis.compare.comparison import others_share
from greencc.base.errors import Absent, Failed, GreenccError, Unavailable
from greencc.base.notices import Notice
from greencc.base.statistics import Verdict
from greencc.measure.samples import Kernels
from greencc.measure.series import Procedure, measure, measure_once, run_series
from greencc.meters.choice import EVENTS, MODEL, require_meter
from greencc.models.microarchitecture import detect_cpu
from greencc.profile.combine import distinct_warnings
from greencc.profile.model import Profile, Totals
from greencc.record.choosing import NOT_TRACED
from greencc.tracers.pt.session import find_pt
from greencc.tracers.request import Request, Tracing

# The shared model does not claim to give what a meter shows above idle.
_DEDICATED = f"{MODEL}:dedicated"
# A serial chain, vector arithmetic, division and cache misses should draw unlike powers. None calls
# another function, and each does the same work in every turn.
KERNELS = ("xorshift", "matmul", "gcd", "chase")
# The back end gives its 64-bit divisions a short path, whose count is only estimated.
_ESTIMATED_KERNEL = "modpow"
_TURN_SECONDS = 0.05
_TURNS, _MOST_TURNS = 20, 2000
# Decoding takes about a hundred times as long as the code ran.
_TRACED_TURNS = 2


@dataclass(frozen=True)
class Accuracy:
    machine: str
    meter: str | None
    checks: list[Assessment]
    warnings: list[Notice]


def check_machine(
    request: Request, runs: int, scale: float, folder: Path, say: Callable[[str], None]
) -> Accuracy:
    """Raises GreenccError at once if there is nothing to check."""
    no_meter, no_pt = _why_no_meter(request), _why_no_pt()
    if no_meter and (no_pt or request.require_measured):
        raise no_meter.within("accuracy cannot be checked, because ")
    bench = _Bench(request, runs, scale, folder, say)
    if not no_meter:
        bench.measure_kernels()

    def attempt(
        name: str, check: Callable[[str], Assessment], obstacle: GreenccError | None
    ) -> Assessment:
        """One source that does not work must not cost the other verdicts."""
        try:
            if not obstacle:
                say(f"checking the {name}")
                return check(name)
        except GreenccError as problem:
            obstacle = problem
        # For what the machine lacks, the usual remedy is another source, which is no use here.
        lacking = isinstance(obstacle, Absent) and obstacle is not no_meter
        reason = obstacle.cause if lacking else obstacle
        return Assessment(name, Verdict.NOT_JUDGED, f"Not run, because {reason}.")

    found = [
        attempt("total", bench.total, no_meter),
        attempt("sampled shares", bench.sampled_shares, no_meter),
        attempt("traced shares", bench.traced_shares, no_meter or no_pt),
        attempt("traced counts", bench.traced_counts, no_pt),
        attempt("CPU-time model", lambda name: bench.model(name, _DEDICATED), no_meter),
        attempt("counter model", lambda name: bench.model(name, EVENTS), no_meter),
    ]
    return Accuracy(detect_cpu().name, bench.meter, found, bench.warnings)


def _why_no_meter(request: Request) -> GreenccError | None:
    try:
        channels = require_meter(request.meter).channels
    except GreenccError as problem:
        if request.meter != "auto":
            raise
        return problem
    if not any(channel.in_total for channel in channels):
        return Absent("only a GPU has a meter here", "see `greencc doctor`")
    return None


def _why_no_pt() -> Unavailable | None:
    try:
        find_pt()
    except Unavailable as problem:
        return problem
    return None


class _Bench:
    def __init__(
        self, request: Request, runs: int, scale: float, folder: Path, say: Callable[[str], None]
    ) -> None:
        self._metered = replace(request, require_measured=True, discard_output=True)
        self._unmetered = replace(request, meter=MODEL, require_measured=False, tracer=Tracing.NONE)
        self._runs, self._folder, self._say = runs, folder, say
        self._turns = min(max(round(_TURNS * scale), 1), _MOST_TURNS)
        self._alone: dict[str, list[Totals]] = {}
        self._sampled: list[Profile] = []
        self.meter: str | None = None
        self.warnings: list[Notice] = []

    def measure_kernels(self) -> None:
        """Alone and together by turns, so that a drift in the machine falls on both alike."""
        requests = [self._request([name], Tracing.NONE) for name in KERNELS]
        requests.append(self._request(KERNELS, Tracing.SAMPLE))

        def progress(done: int) -> None:
            rounds, rest = divmod(done, len(requests))
            if not rest and rounds < self._runs:
                self._say(f"measuring functions alone and together, {rounds + 1} of {self._runs}")

        progress(0)
        *alone, self._sampled = measure(requests, self._runs, progress)
        for name, its in zip(KERNELS, alone, strict=True):
            self._alone[name] = [profile.runs[0].totals for profile in its]
        profiles = [profile for its in alone for profile in its]
        self.meter = profiles[0].meter
        self.warnings += distinct_warnings(profiles)
        if share := others_share([profile.runs[0].totals for profile in profiles]):
            self.warnings.append(
                Notice(
                    "busy-machine",
                    f"Other processes took about {share:.0%} of the energy above idle, which blurs "
                    "every check but the counts",
                    "Quiet the machine, and run this again",
                )
            )

    def total(self, name: str) -> Assessment:
        reference = find_reference(self._sampled[0].domains, self._folder, self.warnings)
        request, pairs = self._request(KERNELS, Tracing.COUNT), []
        run_series(
            [replace(request, command=[*reference.launcher, *request.command])],
            Procedure(self._runs, warmups=0),
            lambda trial, _: pairs.append((trial.totals, reference.take())),
        )
        return checks.check_total(name, reference.name, pairs)

    def sampled_shares(self, name: str) -> Assessment:
        return checks.check_shares(name, self._sampled, self._alone)

    def traced_shares(self, name: str) -> Assessment:
        command = self._command(KERNELS, min(self._turns, _TRACED_TURNS))
        return checks.check_shares(name, [_trace(self._metered, command)], self._alone)

    def traced_counts(self, name: str) -> Assessment:
        return checks.check_counts(name, _trace(self._unmetered, counted_command(self._folder)))

    def model(self, name: str, meter: str) -> Assessment:
        command = self._command(KERNELS, self._turns)
        try:
            profile = measure_once(replace(self._unmetered, meter=meter), command)
        except Unavailable as problem:
            raise problem.within("greencc ") from None
        joules = sum(fmean(run.program_joules for run in its) for its in self._alone.values())
        return checks.check_model(name, profile, joules)

    def _request(self, names: Sequence[str], tracer: Tracing) -> Request:
        return replace(self._metered, command=self._command(names, self._turns), tracer=tracer)

    def _command(self, names: Sequence[str], turns: int) -> list[str]:
        return [self._plain.program, *[word for name in names for word in self._turn[name]] * turns]

    @cached_property
    def _plain(self) -> Kernels:
        return Kernels(self._folder, probes=False)

    @cached_property
    def _turn(self) -> dict[str, list[str]]:
        """The arguments for one turn of each kernel."""
        return {n: Kernels.arguments(n, self._plain.rounds_in(n, _TURN_SECONDS)) for n in KERNELS}


def counted_command(folder: Path) -> list[str]:
    """Builds the kernels with counters, for one round of each whose counts should be exact."""
    kernels = Kernels(folder, probes=True)
    exact = (name for name in kernels.names if name != _ESTIMATED_KERNEL)
    return [kernels.program, *(word for name in exact for word in kernels.arguments(name, 1))]


def _trace(request: Request, command: list[str]) -> Profile:
    profile = measure_once(replace(request, tracer=Tracing.PT), command)
    for notice in profile.warnings:
        if notice.code == NOT_TRACED:
            raise Failed(notice.subject, notice.remedy)
    return profile
