"""The sample server and the sweep."""

import csv
import sys
from pathlib import Path

import pytest

from benchmarks.server_windows import LIMIT, build, record_window
from tests.support.commands import SAMPLES, sh


@pytest.mark.alone
def test_a_request_costs_the_same_in_any_window(tmp_path):
    build(tmp_path)
    control = record_window(tmp_path, 0, 0.8, "400000")
    short, long = (record_window(tmp_path, 0.7, seconds, "400000") for seconds in (1.5, 3))
    assert control.start_up_joules > 20 * long.joules_per_request
    for window in (short, long):
        assert (window.start_up_joules, window.still_serving) == (None, True)
    assert short.joules_per_request == pytest.approx(long.joules_per_request, rel=LIMIT)


def test_the_sweep():
    options = ["--threads=1", "--duty=50", "--slices=10", "--queens=8", "--repeat=2", "-o", "out"]
    sh(sys.executable, SAMPLES / "sweep/sweep.py", *options)
    rows = list(csv.DictReader(Path("out/sweep.csv").read_text().splitlines()))
    assert [(row["program"], row["duty_percent"], row["placement"]) for row in rows] == [
        (*series, placement)
        for series in (("load", "50"), ("nqueens", "100"))
        for placement in ("circular", "sequential")
    ]
    assert all(float(row["total_joules"]) > 0 and row["basis"] == "modelled" for row in rows)
    assert Path("out/sweep.png").read_bytes().startswith(b"\x89PNG")
