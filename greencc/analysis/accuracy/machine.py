"""Makes the runs that the checks need, with whatever of a meter and Intel PT the machine has."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from statistics import fmean

from greencc.analysis.accuracy import checks
from greencc.analysis.accuracy.checks import Assessment
from greencc.analysis.accuracy.references import find_reference
from greencc.analysis.compare.comparison import distinct_warnings, others_share
from greencc.analysis.dataset.workloads import build_sample, kernel_names, run_quietly
from greencc.analysis.gate.checks import NOT_JUDGED
from greencc.base.errors import GreenccError, Unavailable
from greencc.meters.choice import EVENTS, MODEL, require_meter
from greencc.models.microarchitecture import detect_cpu
from greencc.profile.model import Profile, Totals
from greencc.record.request import Request
from greencc.tracers.pt import session as pt

# A serial chain, vector arithmetic, division and cache misses should draw unlike powers. None calls
# another function, and each does the same work in every turn.
KERNELS = ("xorshift", "matmul", "gcd", "chase")
# The back end gives its 64-bit divisions a short path, whose count is only estimated.
_ESTIMATED_KERNEL = "modpow"
_TURN_SECONDS = 0.05
_TURNS, _MOST_TURNS = 20, 2000
# Decoding takes about a hundred times as long as the code ran.
_TRACED_TURNS = 2
_PILOT_ROUNDS, _ROUNDS_PER_SCALE = 20, 100


@dataclass(frozen=True)
class Accuracy:
    machine: str
    meter: str | None
    checks: list[Assessment]
    warnings: list[str]


def check_machine(
    request: Request, runs: int, scale: float, folder: Path, say: Callable[[str], None]
) -> Accuracy:
    """Raises GreenccError at once if there is nothing to check."""
    no_meter, no_pt = _why_no_meter(request), _why_no_pt()
    if no_meter and (no_pt or request.require_measured):
        raise GreenccError(f"accuracy cannot be checked, because {no_meter}")
    bench = _Bench(request, runs, scale, folder, say)
    if not no_meter:
        bench.measure_kernels()

    def attempt(name: str, check: Callable[[str], Assessment], obstacle: str | None) -> Assessment:
        """One source that does not work must not cost the other verdicts."""
        try:
            if not obstacle:
                say(f"checking the {name}")
                return check(name)
        except GreenccError as problem:
            obstacle = str(problem)
        return Assessment(name, NOT_JUDGED, f"Not run, because {obstacle}.")

    found = [
        attempt("total", bench.total, no_meter),
        attempt("sampled shares", bench.sampled_shares, no_meter),
        attempt("traced shares", bench.traced_shares, no_meter or no_pt),
        attempt("traced counts", bench.traced_counts, no_pt),
        attempt("CPU-time model", lambda name: bench.model(name, MODEL), no_meter),
        attempt("counter model", lambda name: bench.model(name, EVENTS), no_meter),
    ]
    return Accuracy(detect_cpu().name, bench.meter, found, bench.warnings)


def _why_no_meter(request: Request) -> str | None:
    try:
        channels = require_meter(request.meter).channels
    except GreenccError as problem:
        if request.meter != "auto":
            raise
        return str(problem)
    if not any(channel.in_total for channel in channels):
        return "only a GPU has a meter here; see `greencc doctor`"
    return None


def _why_no_pt() -> str | None:
    try:
        pt.find_pt()
    except Unavailable as problem:
        # For a machine without PT the usual remedy is valgrind, which is no use here.
        return problem.cause if problem.code == "absent" else str(problem)
    return None


class _Bench:
    def __init__(
        self, request: Request, runs: int, scale: float, folder: Path, say: Callable[[str], None]
    ) -> None:
        self._metered = replace(request, require_measured=True)
        self._unmetered = replace(request, meter=MODEL, require_measured=False, tracer="none")
        self._runs, self._folder, self._say = runs, folder, say
        self._turns = min(max(round(_TURNS * scale), 1), _MOST_TURNS)
        self._alone: dict[str, list[Totals]] = {name: [] for name in KERNELS}
        self._sampled: list[Profile] = []
        self.meter: str | None = None
        self.warnings: list[str] = []

    def measure_kernels(self) -> None:
        """Alone and together by turns, so that a drift in the machine falls on both alike."""
        profiles = []
        for number in range(1, self._runs + 1):
            self._say(f"measuring functions alone and together, {number} of {self._runs}")
            for name in KERNELS:
                profiles.append(self._measure(self._command([name], self._turns), "none"))
                self._alone[name].append(profiles[-1].runs[0].totals)
            self._sampled.append(self._measure(self._command(KERNELS, self._turns), "sample"))
        self.meter = profiles[0].meter
        self.warnings += distinct_warnings(profiles)
        if share := others_share([profile.runs[0].totals for profile in profiles]):
            self.warnings.append(
                f"Other processes took about {share:.0%} of the energy above idle, which blurs "
                "every check but the counts. Quiet the machine, and run this again."
            )

    def total(self, name: str) -> Assessment:
        reference = find_reference(self._sampled[0].domains, self._folder, self.warnings)
        command = [*reference.launcher, *self._command(KERNELS, self._turns)]
        pairs = [
            (self._measure(command, "count").runs[0].totals, reference.take())
            for _ in range(self._runs)
        ]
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
            profile = run_quietly(replace(self._unmetered, meter=meter), command)
        except GreenccError as problem:  # another model is no remedy here
            cause = str(problem).removesuffix(", so use --meter model")
            raise GreenccError(f"greencc {cause}") from problem
        joules = sum(fmean(run.program_joules for run in its) for its in self._alone.values())
        return checks.check_model(name, profile, joules)

    def _measure(self, command: list[str], tracer: str) -> Profile:
        return run_quietly(replace(self._metered, tracer=tracer), command)

    def _command(self, kernels: Sequence[str], turns: int) -> list[str]:
        one_turn = [word for name in kernels for word in (name, self._turn_scales[name])]
        return [self._plain, *one_turn * turns]

    @cached_property
    def _plain(self) -> str:
        return build_sample("kernels", self._folder, probes=False)

    @cached_property
    def _turn_scales(self) -> dict[str, str]:
        scales = {}
        for name in KERNELS:
            pilot = [self._plain, name, str(_PILOT_ROUNDS / _ROUNDS_PER_SCALE)]
            seconds = run_quietly(self._unmetered, pilot).runs[0].totals.cpu_seconds
            rounds = round(_PILOT_ROUNDS * _TURN_SECONDS / max(seconds, 1e-3))
            scales[name] = str(max(rounds, 1) / _ROUNDS_PER_SCALE)
        return scales


def counted_command(folder: Path) -> list[str]:
    """Builds the kernels with counters, for one round of each whose counts should be exact."""
    program, once = build_sample("kernels", folder, probes=True), str(1 / _ROUNDS_PER_SCALE)
    exact = (name for name in kernel_names(program) if name != _ESTIMATED_KERNEL)
    return [program, *(word for name in exact for word in (name, once))]


def _trace(request: Request, command: list[str]) -> Profile:
    profile = run_quietly(replace(request, tracer=pt.NAME), command)
    if not profile.trace:  # the recorder gives the cause as a warning
        said = next((line for line in profile.warnings if "not traced" in line), "")
        raise GreenccError(said.partition(" because ")[2].rstrip(".") or "nothing was traced")
    return profile
