"""The one way to run a series: commands take turns, so a change in the machine falls on all."""

import math
import os
import random
import shlex
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace

from greencc.attribute.attribution import attribute
from greencc.base.cleanup import Stopped, killed_with_us
from greencc.base.errors import Failed, GreenccError
from greencc.base.processes import inherited_environment
from greencc.base.statistics import Looks
from greencc.base.stderr import StderrTail
from greencc.measure.basis import MeterLost, SeriesBasis
from greencc.profile.combine import require_same_meter
from greencc.profile.model import Profile, Totals
from greencc.record.finishing import drop_trace
from greencc.record.program import Program
from greencc.record.recorder import record
from greencc.record.recording import Recording
from greencc.record.signals import INTERRUPTS, Signals
from greencc.tracers.request import Request
from greencc.tracers.tracer import sparing_samples

_LONGEST_COMMAND = 200
_POLL_SECONDS = 0.25
_MOST_RERUNS = 2


@dataclass(frozen=True)
class Procedure:
    repeats: int
    warmups: int = 1
    cooldown_seconds: float = 0.0
    prepare: str | None = None
    """A shell command that goes before every run, and is not measured."""


@dataclass(frozen=True)
class Trial:
    """One measured run."""

    number: int
    """Its place among the runs of all commands, from 1."""
    command: int
    profile: Profile

    @property
    def totals(self) -> Totals:
        return self.profile.runs[0].totals


class RunFailed(Failed):
    """A run of a series ended with a bad status."""

    command = 0
    """Which of the series's commands it was."""


def balanced_order(commands: int, rounds: int) -> Iterator[int]:
    """Each round has every command once. A shuffled round is followed by its mirror image.

    The mirror cancels a steady drift, and the shuffle keeps out of step with a periodic one.
    """
    order = list(range(commands))
    for number in range(rounds):
        order = order[::-1] if number % 2 else random.sample(order, commands)
        yield from order


def turns(
    commands: int, procedure: Procedure, is_clear: Callable[[int], bool] | None = None
) -> Iterator[tuple[int, int]]:
    """Prepare for each run, and give its number and its command. Warm-ups are numbered below 1.

    At each early look, `is_clear` is told how many rounds are done, and may end the series.
    """
    looks = Looks(procedure.repeats).early
    warmups = [*range(commands)] * procedure.warmups
    order = [*warmups, *balanced_order(commands, procedure.repeats)]
    for number, index in enumerate(order, 1 - len(warmups)):
        _get_ready(procedure)
        yield number, index
        rounds, rest = divmod(number, commands)
        if is_clear and not rest and rounds in looks and is_clear(rounds):
            return


def run_series(
    requests: Sequence[Request],
    procedure: Procedure,
    take: Callable[[Trial, Recording], None],
    places: Sequence[str] = (),
    strict: bool = True,
    is_clear: Callable[[int], bool] | None = None,
) -> int:
    """Give `take` each measured run while its recording lasts, and return the last exit status.

    A run that fails raises Failed, and Ctrl-C raises KeyboardInterrupt. Unless `strict`, such a run
    is given to `take` too, and ends the series. `places` say in an error where each request ran.
    A strict series makes a run again if the meter fails in it, and then raises MeterLost.
    """
    basis, meters, status = SeriesBasis(), list[str](), 0

    def run_once(number: int, index: int) -> Recording:
        with _keeping_stderr(basis.apply(requests[index])) as request, record(request) as recording:
            if strict:
                stop_if(recording.interrupted, recording.status)
                if recording.status and request.stderr:
                    request.stderr.show()
                check_status(recording.status, request.command, index=index)
            basis.admit(recording, is_kept=number > 0)
            if number > 0:
                profile = _attribute(recording)
                stop_if(strict and recording.interrupted, 0)
                meters.append(profile.meter)
                require_same_meter(meters[0], profile.meter)
                take(Trial(number, index, profile), recording)
        return recording

    def run_until_measured(number: int, index: int) -> Recording:
        for _ in range(_MOST_RERUNS if strict else 0):
            with suppress(MeterLost):
                return run_once(number, index)
            _get_ready(procedure)
        return run_once(number, index)

    for number, index in turns(len(requests), procedure, is_clear):
        try:
            recording = run_until_measured(number, index)
        except GreenccError as error:
            if strict:  # 126 and 127 are for `run`, which stands in for its program
                error.status = 2
            raise error.within(f"in {places[index]}, " if places else "") from None
        if (status := recording.status) or recording.interrupted:
            break
    return status


def _attribute(recording: Recording) -> Profile:
    if recording.trace:
        try:
            with sparing_samples(recording):
                return attribute(recording)
        except GreenccError as problem:
            drop_trace(recording, problem)
    return attribute(recording)


@contextmanager
def _keeping_stderr(request: Request) -> Iterator[Request]:
    if request.show_stderr or not request.discard_output:
        yield request
        return
    with closing(StderrTail()) as tail:
        yield replace(request, stderr=tail)


def measure(
    requests: Sequence[Request], repeats: int, progress: Callable[[int], None] = lambda _: None
) -> list[list[Profile]]:
    """Return each request's profiles, with no warm-up. `progress` gets the number of runs done."""
    profiles: list[list[Profile]] = [[] for _ in requests]

    def take(trial: Trial, _: Recording) -> None:
        profiles[trial.command].append(trial.profile)
        progress(trial.number)

    run_series([replace(r, discard_output=True) for r in requests], Procedure(repeats, 0), take)
    return profiles


def measure_once(request: Request, command: Sequence[str]) -> Profile:
    return measure([replace(request, command=list(command))], 1)[0][0]


def run_unrecorded(request: Request, most_seconds: float = math.inf) -> int:
    """Run a command that records profiles by itself, and return its exit status."""
    deadline = time.monotonic() + most_seconds
    with _keeping_stderr(request) as request:
        with closing(Signals()) as signals, closing(Program(request, signals)) as program:
            while not program.wait(_POLL_SECONDS):
                if time.monotonic() > deadline:
                    cause = f"{request.command[0]} did not finish within {most_seconds:.0f} s"
                    raise Failed(cause, "give it less work, or more time")
        status = (program.ending and program.ending.exit_code) or 0
        stop_if(signals.interrupted, status)
        if status and request.stderr:
            request.stderr.show()
    return status


def stop_if(interrupted: bool, status: int) -> None:
    """The recorder holds greencc's signals during a run, so this must follow each of a series."""
    if interrupted:
        raise Stopped(status - 128 if status - 128 in INTERRUPTS else signal.SIGINT)


def _get_ready(procedure: Procedure) -> None:
    if procedure.prepare:
        _prepare(procedure.prepare)
    time.sleep(procedure.cooldown_seconds)


def _prepare(script: str) -> None:
    """A server that it starts lives on, unless the script itself is cut short."""
    # sudo needs the terminal, whose Ctrl-C reaches the whole script without a session of its own.
    apart, silent = not os.isatty(0), subprocess.DEVNULL
    with subprocess.Popen(
        script,
        shell=True,
        stdin=silent,
        stdout=silent,
        env=inherited_environment(),
        start_new_session=apart,
    ) as shell:
        target = -shell.pid if apart else shell.pid
        try:
            with killed_with_us(target):
                status = shell.wait()
        except KeyboardInterrupt:
            with suppress(ProcessLookupError):
                os.kill(target, signal.SIGKILL)
            raise
    check_status(status, script, "the prepare command ")


def check_status(status: int, command: str | Sequence[str], what: str = "", index: int = 0) -> None:
    if status:
        line = command if isinstance(command, str) else shlex.join(command)
        shown = line if len(line) <= _LONGEST_COMMAND else f"{line[:_LONGEST_COMMAND]} ..."
        error = RunFailed(
            f"{what}`{shown}` failed with status {status}",
            "make it succeed with no standard input; if it is meant to fail, wrap it in "
            "`sh -c '... || true'`",
        )
        error.command = index
        raise error
