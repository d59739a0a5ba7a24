"""RAPL is read at every update only while the program runs, since each read wakes a CPU.

The simulated counter moves every millisecond, so there is a row for nearly every read.
"""

import csv
import time
from pathlib import Path

import numpy as np
import pytest

from greencc.meters import registers
from greencc.meters.choice import choose_meter
from greencc.meters.meter import read_rows
from greencc.record import idle
from tests.support.commands import profile

SLEEP_THEN_WORK = "sleep 1; timeout 0.7 sh -c 'while :; do :; done'; true"


def reads(*options, launcher=()):
    """Return the times of the readings, in seconds from the start."""
    options = ["--idle", "12", "--export", "out", *options]
    profile("sh", "-c", SLEEP_THEN_WORK, options=options, launcher=launcher)
    rows = csv.DictReader(Path("out/readings.csv").read_text().splitlines())
    return np.array([float(row["seconds"]) for row in rows])


def test_polling_rests_while_the_program_sleeps(rapl, sampler):
    times = reads(launcher=sampler[1])
    assert ((times > 0.6) & (times < 1)).sum() <= 8
    assert (times > 1).sum() > 40


def test_a_run_without_samples_is_read_only_at_its_checkpoints(rapl):
    times = reads("--tracer", "none")
    assert len(times) <= 8 + 8 * times[-1]


def test_the_baseline_is_read_as_a_sleeping_program_is(rapl, monkeypatch):
    kept = []
    monkeypatch.setattr(idle, "read_rows", lambda *it: kept.append(read_rows(*it)) or kept[0])
    (watts,), _ = idle.measure_idle(choose_meter("auto", []), 0.5)
    assert len(kept[0]) <= 8 + 4 * (kept[0][-1, 0] - kept[0][0, 0]) / 1e9
    assert watts == pytest.approx(12, rel=0.2)


def test_fast_polling_slows_at_once_when_nothing_else_runs(rapl, poll, monkeypatch):
    Path("loadavg").write_text("0.20 0.18 0.12 1/80 11206\n")
    monkeypatch.setattr(registers, "_LOAD_PATH", "loadavg")
    rows, _ = poll(choose_meter("auto", []), lambda: time.sleep(0.3))
    assert len(rows) <= 12 + (rows[-1, 0] - rows[0, 0]) / 16e6
