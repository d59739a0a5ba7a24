"""The dedicated model, on recordings whose threads ran at known times, and on real programs."""

import io
import os
import sys

import numpy as np
import pytest

from greencc.attribute.booking import book_by_time
from greencc.attribute.cpu_time import CpuTime, fill_windows
from greencc.record.recording import SAMPLE, Ending, Recording, checkpoint_type
from tests.support.commands import profile, sh

MS = 1_000_000
STEP, SLOPE = 10, 2
SPIN = """
import os, time
child = os.fork()
while time.process_time() < 0.5: pass
if child: os.wait()
time.sleep(0.5)
"""


def book(*spans, sampled=True):
    """A second, in which each span ran on a CPU from one millisecond to another."""
    rows = sorted(
        (ms * MS, MS, place, 0, 1, place + 1, cpu, 0, -1)
        for place, (cpu, start, end) in enumerate(spans)
        for ms in range(start + 1, end + 1)
    )
    samples = np.array(rows, SAMPLE)
    checkpoints = np.zeros(11, checkpoint_type(1))
    checkpoints["measuring"], checkpoints["time_ns"] = 1, np.arange(11) * 100 * MS
    checkpoints["program_ns"] = (
        samples["time_ns"].searchsorted(checkpoints["time_ns"], "right") * MS
    )
    spool = io.BytesIO(samples.tobytes() if sampled else b"")
    recording = Recording([], 0, Ending(0, len(rows) / 1000, 0), checkpoints, spool, None)
    booking = book_by_time(recording, CpuTime(recording), SLOPE, STEP)
    joules = {place: joules for _, place, _, _, joules in booking.ledger.places()}
    assert sum(joules.values()) + booking.unsampled_joules == pytest.approx(booking.total_joules)
    return booking.total_joules, joules


def test_a_serial_phase_pays_the_whole_step_and_sleep_pays_nothing():
    _, joules = book((0, 0, 250), (0, 250, 500), (1, 250, 500))
    shared = (SLOPE + STEP / 2) / 4
    assert joules == pytest.approx({0: (SLOPE + STEP) / 4, 1: shared, 2: shared})


def test_samples_show_an_overlap_that_is_shorter_than_a_window():
    assert book((0, 0, 30), (1, 0, 30))[0] == pytest.approx(0.06 * SLOPE + 0.03 * STEP)
    assert book((0, 0, 30), (1, 30, 60))[0] == pytest.approx(0.06 * (SLOPE + STEP))


def test_threads_on_one_cpu_never_overlap():
    assert book((0, 100, 130), (0, 100, 130))[0] == pytest.approx(0.06 * (SLOPE + STEP))


def test_without_samples_two_threads_still_beat_one():
    assert book((0, 0, 800), sampled=False)[0] == pytest.approx(0.8 * (SLOPE + STEP))
    two, _ = book((0, 0, 400), (1, 0, 400), sampled=False)
    assert two == pytest.approx(0.8 * SLOPE + 0.4 * STEP, abs=0.021 * STEP)


def test_a_coarse_clock_does_not_make_one_thread_overlap_itself():
    assert fill_windows(np.array([0.11, 0.09, 0.09, 0.11]), np.full(4, 0.1)) == pytest.approx(0.4)


@pytest.mark.alone
@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
@pytest.mark.parametrize("tracer", ["sample", "none"])
def test_real_processes_share_the_step_only_when_they_have_a_cpu_each(tracer):
    def seconds(*launcher):
        """Of CPU time, of the step, and of the run before its sleep."""
        options = ["--meter", "model:dedicated", "--tracer", tracer]
        document = profile(*launcher, sys.executable, "-S", "-c", SPIN, options=options)
        model, cpu = document["model"], document["cpu_seconds"]
        step_joules = document["energy"]["total_joules"] - model["slope_watts"] * cpu
        return cpu, step_joules / model["step_watts"], document["wall_seconds"] - 0.5

    cpu, running, _ = seconds("taskset", "-c", min(os.sched_getaffinity(0)))
    assert running == pytest.approx(cpu, rel=0.05)
    cpu, running, awake = seconds()
    assert 0.49 * cpu < running < awake + 0.25  # the window in which the sleep began


def test_diff_does_not_compare_the_energy_of_two_models():
    for name in ("shared", "dedicated"):
        sh("greencc", "run", "--meter", f"model:{name}", "-o", name, "true")
    result = sh("greencc", "diff", "shared", "dedicated", status=None)
    assert "the models differ, model:shared" in " ".join((result.stdout + result.stderr).split())
