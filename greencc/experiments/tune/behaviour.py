"""The user's command, run on any build of its program."""

import hashlib
import math
import subprocess
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from greencc.base.cleanup import child, scratch_file
from greencc.base.errors import Failed
from greencc.base.processes import inherited_environment
from greencc.base.stderr import StderrTail
from greencc.experiments.tune.builder import Build
from greencc.experiments.tune.tools import OutOfTime
from greencc.measure.series import Procedure, Trial, run_series, stop_if
from greencc.meters.choice import MODEL
from greencc.profile.model import Run
from greencc.record.recording import Recording
from greencc.tracers.request import Request, Tracing

_TIMEOUT_FACTOR = 20  # times the baseline's, before a variant counts as hung
_LEAST_TIMEOUT_SECONDS = 10
_TRIM_SECONDS = 0.05


def wait_for(
    process: "subprocess.Popen[bytes]", tail: StderrTail, left: float, most: float = math.inf
) -> int:
    """Raise TimeoutExpired after `most` seconds, or OutOfTime after those that are `left`."""
    started = time.monotonic()
    while True:
        try:
            return process.wait(_TRIM_SECONDS)
        except subprocess.TimeoutExpired:
            if (seconds := time.monotonic() - started) > most:
                raise
            if seconds > left:
                raise OutOfTime from None
            tail.trim()


class Behaviour:
    """Learns from the baseline what every other build must do."""

    def __init__(
        self, arguments: list[str], baseline: Build, check_output: bool, show_stderr: bool = False
    ) -> None:
        self.seconds_left: Callable[[], float] = lambda: math.inf
        """A run that takes longer is killed, and raises OutOfTime."""
        self._show_stderr = show_stderr
        self._arguments, self._check_output = arguments, check_output
        # A program may print its own path, so every build is checked under the same one.
        self._alias = baseline.program.parents[1] / "checked" / baseline.program.name
        self._alias.parent.mkdir()
        started = time.monotonic()
        self.status, self._output_digest = self.observe(baseline, explain=True)
        self.seconds = time.monotonic() - started
        self._timeout_seconds = max(_TIMEOUT_FACTOR * self.seconds, _LEAST_TIMEOUT_SECONDS)
        if self.status < 0:
            raise Failed(f"the baseline was killed by signal {-self.status}", "mend that first")
        if fault := self.fault(baseline):
            raise Failed(
                f"the baseline's {fault} from run to run, so variants cannot be checked",
                "make the run repeatable, or pass --ignore-output if only its output varies",
            )

    def fault(self, build: Build) -> str | None:
        """Return how a build behaves differently from the baseline, or None if it does not."""
        try:
            status, output_digest = self.observe(build, seconds=self._timeout_seconds)
        except subprocess.TimeoutExpired:
            return "running time differs"
        if status != self.status:
            return "exit status differs"
        output_differs = output_digest != self._output_digest
        return "output differs" if self._check_output and output_differs else None

    def observe(
        self,
        build: Build,
        variables: Mapping[str, str] = {},
        seconds: float = math.inf,
        explain: bool = False,
    ) -> tuple[int, str]:
        """Run a build, and return its exit status and a digest of its output.

        With `explain`, show the end of its stderr if it fails.
        """
        self._alias.unlink(missing_ok=True)
        self._alias.symlink_to(build.program)
        with scratch_file() as output, closing(StderrTail()) as tail:
            with child(
                [self._alias, *self._arguments],
                env={**inherited_environment(), **variables},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=None if self._show_stderr else tail.descriptor,
                start_new_session=True,
            ) as process:
                status = wait_for(process, tail, self.seconds_left(), seconds)
            if status and explain:
                tail.show()
            output.seek(0)
            digest = hashlib.sha256()
            while chunk := output.read(1 << 20):
                digest.update(chunk)
        return status, digest.hexdigest()

    def profile(self, build: Build, tracer: Tracing) -> Run:
        """Run a build under a tracer, with modelled energy."""
        command, runs = [str(build.program), *self._arguments], []

        def take(trial: Trial, recording: Recording) -> None:
            stop_if(recording.interrupted, recording.status)
            runs.extend(trial.profile.runs)

        request = Request(command, tracer=tracer, meter=MODEL, no_aslr=True)
        run_series([replace(request, discard_output=True)], Procedure(1, 0), take, strict=False)
        return runs[0]

    def command(self, program: Path) -> list[str]:
        """Return a command that succeeds if the program exits as the baseline did."""
        command = [str(program), *self._arguments]
        if self.status:
            return ["/bin/sh", "-c", f'"$@"; test $? = {self.status}', "sh", *command]
        return command
