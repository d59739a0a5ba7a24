"""The paired test, the early stop, and what becomes of stderr."""

import json
import random
import sys

import numpy as np
import pytest
from scipy import stats

from greencc.analysis.compare.comparison import is_clear
from greencc.base.statistics import Looks, paired
from greencc.commands import dispatch
from greencc.measure.series import balanced_order


def pairs(numbers, count, ratio):
    machine = numbers.normal(0, 1, count)
    return [(10 * scale + machine + numbers.normal(0, 0.3, count)).tolist() for scale in (1, ratio)]


@pytest.mark.parametrize("count", [2, 5, 40])
def test_paired_agrees_with_scipy(count):
    first, second = pairs(np.random.default_rng(count), count, 1.02)
    ours, theirs = paired(first, second, 0.01), stats.ttest_rel(second, first)
    assert (ours.t, ours.p_value) == pytest.approx((theirs.statistic, theirs.pvalue))
    assert ours.change + ours.margin == pytest.approx(theirs.confidence_interval(0.99).high)


def test_the_interval_covers_the_true_ratio():
    numbers = np.random.default_rng(1)
    intervals = [paired(*pairs(numbers, 6, 1.5), 0.1).relative_interval for _ in range(1500)]
    assert np.mean([low < 0.5 < high for low, high in intervals]) == pytest.approx(0.9, abs=0.025)


MACHINES = {
    "steady": lambda numbers: numbers.normal(0, 1, 24),
    "drifting": lambda numbers: numbers.normal(0, 1, 24) + np.arange(24),
    "warming": lambda numbers: numbers.normal(0, 1, 24) + 20 * 0.7 ** np.arange(24),
    "wandering": lambda numbers: numbers.normal(0, 1, 24).cumsum(),
    "heavy-tailed": lambda numbers: numbers.pareto(1.5, 24),
    "coarse meter": lambda numbers: numbers.integers(0, 2, 24),
}


@pytest.mark.parametrize("machine", MACHINES)
def test_the_whole_rule_keeps_its_false_alarm_rate(machine, monkeypatch):
    monkeypatch.setattr("greencc.measure.series.random", random.Random(1))
    numbers, looks, alpha, tries, alarms = np.random.default_rng(1), Looks(12), 0.1, 500, 0
    for _ in range(tries):
        values, order = 100.0 + MACHINES[machine](numbers), np.array([*balanced_order(2, 12)])
        sides = [values[order == side].tolist() for side in (0, 1)]
        early = any(is_clear([side[:n] for side in sides], alpha, looks) for n in looks.early)
        alarms += early or paired(*sides, alpha, looks.tests(12)).different
    assert alarms <= alpha * tries


def test_only_a_look_that_settles_every_command_stops():
    first, more, same = [1, 2, 3, 4], [6, 7.01, 8, 9.02], [1.1, 1.9, 3.1, 3.9]
    assert is_clear([first, more], 0.01, Looks(20))
    assert not is_clear([first, more, same], 0.01, Looks(20))
    assert not is_clear([first[:3], more[:3]], 0.01, Looks(20))
    assert not is_clear([first, [2, 3, 4, 5]], 0.01, Looks(20))


def compare(capfd, *arguments, status=0):
    assert dispatch(["compare", "--warmup=0", *arguments], ["compare"]) == status
    return capfd.readouterr()


def test_a_clear_answer_ends_the_series(capfd):
    words = ["true", "sleep 0.05", "--metric=wall", "--alpha=0.2", "--format=json"]
    report = json.loads(compare(capfd, *words, "--repeat=40").out)
    assert report["stopped_early"] and len(report["repeats"]) == 2 * report["rounds"] < 80
    assert report["correction"] == 4 * len(Looks(40).early)
    test = report["commands"][1]["differences"]["wall_seconds"]
    raw = 2 * stats.t.sf(test["t"], report["rounds"] - 1)
    assert test["p_value"] == pytest.approx(raw * report["correction"], rel=1e-6, abs=0)
    assert "Interrupted" not in str(report["warnings"])
    report = json.loads(compare(capfd, *words, "--repeat=7", "--no-early-stop").out)
    assert (report["rounds"], report["stopped_early"], report["correction"]) == (7, False, 1)


def test_stderr_is_shown_on_request_or_failure(capfd):
    words = ["--repeat=2", "true"]
    assert compare(capfd, *words, "echo noise >&2").err == ""
    assert compare(capfd, *words, "echo noise >&2", "--show-stderr").err == "noise\n" * 2
    _, *tail, error = compare(capfd, *words, "seq 500000 >&2; exit 3", status=2).err.splitlines()
    assert tail == [str(number) for number in range(499981, 500001)]
    assert "failed with status 3" in error


def test_a_flood_on_stderr_is_freed_during_the_run(capfd, tmp_path):
    (tmp_path / "flood.py").write_text(
        "import os, time\n"
        "os.write(2, b'x' * 20_000_000 + b'\\nlast words\\n')\n"
        "for _ in range(500):\n"
        "    if os.fstat(2).st_blocks < 100:\n"
        "        raise SystemExit(7)\n"
        "    time.sleep(0.01)\n"
        "raise SystemExit(8)\n"
    )
    said = compare(capfd, "true", f"{sys.executable} {tmp_path}/flood.py", status=2).err
    assert "last words\n" in said and "status 7" in said and len(said) < 5000
