"""Measures several commands in turn, so that a change in the machine falls on all alike."""

import os
import random
import shlex
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from greencc.attribute.attribution import attribute
from greencc.base.cleanup import Stopped, killed_with_us
from greencc.base.errors import Broken, Failed
from greencc.base.processes import inherited_environment
from greencc.profile.model import Profile, Totals
from greencc.record.recorder import record
from greencc.record.recording import Recording
from greencc.record.request import Request
from greencc.record.signals import INTERRUPTS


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


def balanced_order(commands: int, rounds: int) -> Iterator[int]:
    """Each round has every command once. A shuffled round is followed by its mirror image.

    The mirror cancels a steady drift, and the shuffle keeps out of step with a periodic one.
    """
    order = list(range(commands))
    for number in range(rounds):
        order = order[::-1] if number % 2 else random.sample(order, commands)
        yield from order


def interleave(
    request: Request,
    commands: Sequence[list[str]],
    procedure: Procedure,
    keep: Callable[[int, Recording], None] | None = None,
) -> Iterator[Trial]:
    """Give each trial as it ends, and `keep` its number and recording.

    Ctrl-C raises KeyboardInterrupt, and the run that it cut short is dropped.
    """
    warmups = [*range(len(commands))] * procedure.warmups
    order = [*warmups, *balanced_order(len(commands), procedure.repeats)]
    meter = None
    for number, index in enumerate(order, 1 - len(warmups)):
        if procedure.prepare:
            _prepare(procedure.prepare)
        time.sleep(procedure.cooldown_seconds)
        with record(replace(request, command=commands[index])) as recording:
            stop_if(recording.interrupted, recording.status)
            _check_status(recording.status, f"`{shlex.join(commands[index])}`")
            if number < 1:
                continue
            profile = attribute(recording)
            if keep:
                keep(number, recording)
        if (meter := meter or profile.meter) != profile.meter:
            raise Broken(
                f"the meter changed from {meter} to {profile.meter} between runs",
                "name one with --meter",
            )
        yield Trial(number, index, profile)


def stop_if(interrupted: bool, status: int) -> None:
    """The recorder holds greencc's signals during a run, so this must follow each of a series."""
    if interrupted:
        raise Stopped(status - 128 if status - 128 in INTERRUPTS else signal.SIGINT)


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
    _check_status(status, f"the prepare command `{script}`")


def _check_status(status: int, what: str) -> None:
    if status:
        raise Failed(
            f"{what} failed with status {status}", "mend it, or add `|| true` if that is expected"
        )
