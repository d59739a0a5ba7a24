"""`trend`, on the invented profiles that the gate's tests use."""

import csv
from pathlib import Path

import numpy as np
import pytest

from greencc.analysis.trend.shifts import find_shifts
from greencc.profile.header import Commit, Machine


def noisy(levels, repeats, tries=40):
    """The machine moves 1% between commits, which the repeats' 0.5% does not reveal."""
    for seed in range(tries):
        normal = np.random.default_rng(seed).normal
        points = [list(level * normal(1, 0.01) * normal(1, 0.005, repeats)) for level in levels]
        yield find_shifts(points, 0.02, timed=True)


@pytest.mark.parametrize("repeats", [1, 5])
def test_noise_is_told_from_a_step_and_from_a_creep(repeats):
    assert sum(bool(found.steps or found.creep) for found in noisy([1] * 30, repeats)) <= 1
    stepped = list(noisy([1] * 18 + [1.05] * 12, repeats))
    assert sum([*found.steps] == [18] and not found.creep for found in stepped) >= 35
    crept = list(noisy(1.01 ** np.arange(30), repeats))
    assert all(found.creep.per_point == pytest.approx(0.01, abs=0.004) for found in crept)
    assert sum(bool(found.steps) for found in crept) <= 1


def test_steps_do_not_hide_each_other():
    found = noisy([1] * 10 + [1.2] * 10 + [1] * 10 + [1.3] * 10, 3, tries=10)
    assert all([*shifts.steps] == [10, 20, 30] for shifts in found)


def test_one_slow_timed_point_is_no_step():
    assert not any(found.steps for found in noisy([1] * 9 + [1.3] + [1] * 9, 3, tries=10))


def test_single_counts_are_noise_only_if_they_never_repeat():
    uneven = [100, 100, 101, 100, 101.8, 103.4, 113, 113, 100]
    found = find_shifts([[count] for count in uneven], 0.02, timed=False)
    assert ([*found.steps], found.creep.start, found.creep.end) == ([6, 8], 3, 5)
    scattered = np.random.default_rng(0).normal(100, 3, (30, 1)).tolist()
    assert not find_shifts(scattered, 0.02, timed=False).steps


def commit(number, **more):
    """All have the same second, as after a rebase."""
    return Commit(f"c{number}", 1000, f"Change *{number}*", parents=[f"c{number - 1}"], **more)


def stretches(greencc, *arguments):
    (test,) = greencc("trend", *arguments, "--format=json")["tests"]
    return test["stretches"]


def test_a_step_and_a_creep_are_named(stored, greencc):
    for n, count in enumerate([1000, 1000, 1010, 1020, 1030, 1040, 1040, 1300]):
        stored(f"history/{9 - n}.greencc", [count], count / 1000, start=-n, commit=commit(n))
    text = greencc("trend", "history", "--plot=trend.svg")
    assert "by counts" in text
    assert "A step of +25.0% at c7 (Change *7*)." in text
    assert "A creep of +4.0% from c1 to c5, about +1.0%" in text
    assert "c7 +25.0%" in Path("trend.svg").read_text()
    assert r"Change \*7\*" in greencc("trend", "history", "--format=markdown")
    rows = list(csv.DictReader(greencc("trend", "history", "--format=csv").splitlines()))
    assert float(rows[-1]["cumulative"]) == pytest.approx(0.3)


def test_counts_are_weighed_by_their_share(stored, greencc):
    files = [stored(f"{n}.greencc", [1000 * n], own=n, library=3.0, start=n) for n in (2, 1)]
    (stretch,) = stretches(greencc, *files)
    assert [point["label"] for point in stretch["points"]] == ["1", "2"]
    assert stretch["change"] == pytest.approx(0.25)


@pytest.mark.parametrize(
    "other", [{"cost_table": "table-2"}, {"machine": Machine(cpu="two")}, {"command": ["./b"]}]
)
def test_profiles_that_differ_break_the_series(stored, greencc, other):
    files = stored("a.greencc", [1000]), stored("b.greencc", [2000], start=1, **other)
    assert [one["change"] for one in stretches(greencc, *files)] == [0, 0]
    assert "The series breaks at b" in greencc("trend", *files)
    assert "joined at b" in greencc("trend", *files, "--allow-mismatch")


def test_tests_are_matched_by_name_and_a_commit_is_pooled(stored, greencc):
    for folder, its in enumerate([commit(1), commit(1), commit(1, dirty=True), commit(2)]):
        for name in ("read", "write"):
            stored(f"history/{folder}/{name}.greencc", [1000], commit=its)
    for arguments in (["history"], Path("history").iterdir()):
        read, write = greencc("trend", *arguments, "--format=json")["tests"]
        assert (read["name"], write["name"]) == ("read", "write")
        points = [(p["label"], p["repeats"]) for p in read["stretches"][0]["points"]]
        assert points == [("c1", 2), ("c1+", 1), ("c2", 1)]


def test_unusable_profiles_are_left_out_with_a_warning(stored, greencc):
    stored("history/good.greencc", [1000])
    stored("history/failed.greencc", [10], exit_code=1)
    Path("history/damaged.greencc").write_text("text")
    assert len(greencc("trend", "history", "--format=json")["warnings"]) == 2
    assert "no simulated figure" in greencc(
        "trend", "history/good.greencc", "--figure=simulated", status=2
    )
    assert "no profile" in greencc("trend", "history", "missing", status=2)
    assert "one of the" in greencc("trend", "history", "-o", "history/good.greencc", status=2)


def test_work_that_left_a_library_is_no_rise(stored, greencc):
    sides = [(1, 3.0), (1, 3.1), (1, 2.9), (1.2, 2.0), (1.2, 2.05), (1.2, 1.95)]
    for n, (own, library) in enumerate(sides):
        stored(f"history/{n}.greencc", [round(1000 * own)], own, library, commit=commit(n))
    (stretch,) = stretches(greencc, "history")
    assert stretch["change"] == pytest.approx(3.2 / 4 - 1)
