"""Completes a recording with what each tracer saw, and with warnings about what was missed."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack

from greencc.base.cleanup import scratch_file
from greencc.base.errors import Failed, GreenccError
from greencc.base.notices import Notice
from greencc.core.events import Decoder
from greencc.record.choosing import NOT_TRACED
from greencc.record.following import Sources
from greencc.record.recording import Recording
from greencc.record.slices import merge_slices
from greencc.tracers.pt.trace import TRACE_CUT, Trace
from greencc.tracers.request import Tracing
from greencc.tracers.tracer import FileCounts, MappedFile, ThreadUse, Tracer, sparing_samples

_MOST_CREDIBLE_LOSSES = 2**40


def finish(recording: Recording, sources: Sources, files: ExitStack) -> None:
    """The tracers that started first see most, so they have the last word."""
    decoder, held = sources.decoder, recording.held
    if not recording.checkpoints["measuring"].any():
        raise Failed("the program ended before the window began", "use a shorter --delay")
    recording.files = [held.as_loaded(MappedFile(*file)) for file in decoder.files]
    recording.thread_names, recording.regions = decoder.names, decoder.regions.rows()
    recording.stacks = decoder.calls.nodes() if decoder.calls else []
    recording.thread_use = {task: ThreadUse(*use) for task, use in decoder.tasks.rows().items()}
    recording.sampled_births = decoder.tasks.sampled_births
    recording.in_step_ns = decoder.pacing.in_step_ns
    recording.after_waking_ns = decoder.pacing.after_waking_ns
    recording.estimated_ns = max(decoder.pacing.estimated_ns, 0)
    recording.warnings += [*_losses(decoder, sources.out_of_room), *held.jit.warnings]
    for tracer in reversed(sources.tracers):
        try:
            tracer.finish(recording)
        except GreenccError as problem:
            recording.warnings.append(Notice.because(NOT_TRACED, tracer.without_it, problem))

    seen, recording.counters = recording.counters, {}
    for file, counts in seen.items():
        recording.counters.setdefault(held.as_loaded(file), FileCounts({})).add(counts)
    if recording.trace:
        _merge_trace(recording, recording.trace, files)


def _merge_trace(recording: Recording, trace: Trace, files: ExitStack) -> None:
    try:
        with sparing_samples(recording):
            merged = files.enter_context(scratch_file())
            merge_slices(recording.samples, trace.slices, merged)
            merged.flush()
        recording.samples, recording.samples_alone = merged, recording.samples
    except GreenccError as problem:
        drop_trace(recording, problem)


def drop_trace(recording: Recording, problem: GreenccError) -> None:
    """Make a recording what it would have been without Intel PT, and say why."""
    recording.samples = recording.samples_alone or recording.samples
    recording.tracer, recording.trace, recording.counts_libraries = Tracing.SAMPLE, None, False
    recording.warnings = [each for each in recording.warnings if each.code != TRACE_CUT]
    recording.warnings.append(Notice.because(NOT_TRACED, Tracer.without_it, problem))


def _losses(decoder: Decoder, out_of_room: bool) -> Iterator[Notice]:
    if decoder.lost > _MOST_CREDIBLE_LOSSES:
        yield Notice(
            "samples-overwritten",
            "The program wrote over its samples, so some time is misplaced",
            "Look for the stray write with -fsanitize=address",
        )
    elif decoder.lost:
        yield Notice(
            "samples-lost",
            f"{decoder.lost} samples or region marks were lost because greencc could not keep up, "
            "so some time is misplaced",
            "Leave it a spare core, use --no-stacks, or mark less often",
        )
    if decoder.regions.unmatched:
        yield Notice(
            "unmatched-end",
            f"greencc_end() was called {decoder.regions.unmatched} time(s) with no region open, "
            "and ignored",
            "End each region in the thread that began it",
        )
    if out_of_room:
        yield Notice(
            "out-of-room",
            f"Recording stopped early because {tempfile.gettempdir()} is nearly full, so this "
            "profile is of the run's start only",
            "Set TMPDIR to a larger disk",
        )
