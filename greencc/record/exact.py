"""Adds to a recording what Intel PT or valgrind saw, beside its samples and counters."""

import os
from contextlib import ExitStack

import numpy as np

from greencc.base.cleanup import scratch_file, scratch_folder
from greencc.base.errors import BadUsage, Failed, GreenccError, Unavailable
from greencc.base.processes import inherited_environment
from greencc.record.recording import Recording, reading_type
from greencc.record.request import Request
from greencc.record.slices import merge_slices
from greencc.tracers import valgrind
from greencc.tracers.pt import session as pt
from greencc.tracers.timers import LIBRARY


class ExactTracers:
    """Refuses at once, before anything has run, a tracer that was named and cannot work."""

    def __init__(self, request: Request, warnings: list[str]) -> None:
        self._request, self._perf, self._rerun = request, None, None
        self.session: pt.Session | None = None
        if request.tracer == valgrind.NAME:
            self._rerun = valgrind.Rerun(request.command, with_input=not request.discard_output)
        elif request.tracer in ("auto", pt.NAME):
            try:
                self._perf = pt.find_pt()
            except Unavailable as problem:
                if request.tracer == pt.NAME:
                    raise
                if problem.code != "absent":
                    warnings.append(_only_sampled(problem))

    def start(self, files: ExitStack, tracing: ExitStack) -> None:
        if self._perf:
            folder = files.enter_context(scratch_folder())
            everything = self._request.tracer == pt.NAME
            self.session = pt.Session(self._perf, folder, everything, self._request.delay_seconds)
            tracing.callback(self.session.close)
            if self._request.pid:
                self.session.attach(self._request.pid)

    def check(self) -> None:
        """Once the program has been started, or kept from starting."""
        if self.session and self.session.failure and self._request.tracer == pt.NAME:
            raise self.session.failure

    def complete(self, recording: Recording, files: ExitStack) -> None:
        """The program has done its work by now, so a failure costs only detail."""
        try:
            if self._rerun:
                _count_again(self._rerun, recording)
            elif self.session:
                _decode(self.session, recording, files)
                recording.counts_libraries = self._request.tracer == pt.NAME
        except GreenccError as problem:
            recording.warnings.append(_only_sampled(problem))


def _only_sampled(problem: GreenccError) -> str:
    return f"Libraries are sampled and not traced, because {problem}."


def _count_again(rerun: valgrind.Rerun, recording: Recording) -> None:
    if recording.interrupted or recording.partial:
        raise BadUsage("valgrind counts whole runs only", "record the program from start to end")
    loaded = [file.path for file in recording.files if os.path.isfile(file.path)]
    loaded = [path for path in loaded if path != str(LIBRARY)]
    recording.instruction_counts = rerun.count(
        inherited_environment(), loaded, recording.ending.exit_code, recording.warnings
    )
    recording.tracer, recording.counts_libraries = valgrind.NAME, True


def _decode(session: pt.Session, recording: Recording, files: ExitStack) -> None:
    if session.failure:
        raise session.failure
    ticks_ns = recording.checkpoints["time_ns"]
    if readings := recording.readings:
        readings.spool.seek(0)
        rows = np.frombuffer(readings.spool.read(), reading_type(readings.channels))
        ticks_ns = np.union1d(ticks_ns, rows["time_ns"])
    counts, merged = (files.enter_context(scratch_file()) for _ in range(2))
    trace = session.decode(counts, ticks_ns, from_exec=not recording.attached)
    if not len(trace.slices):
        raise Failed("Intel PT recorded none of the program", "set-user-ID ones are not traced")
    merge_slices(recording.samples, trace.slices, merged)
    recording.samples, recording.trace, recording.tracer = merged, trace, pt.NAME
