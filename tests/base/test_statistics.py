"""The test and the order of runs, on made-up figures."""

import math
from collections import Counter

import numpy as np
import pytest
from scipy import stats

from greencc.base.statistics import POWER, summarise, welch
from greencc.measure.series import balanced_order


def normal(seed):
    random = np.random.default_rng(seed)
    return lambda mean, deviation, count: summarise(random.normal(mean, deviation, count).tolist())


def test_a_summary():
    summary = summarise([float(value) for value in range(100, -1, -1)])
    assert (summary.count, summary.mean, summary.minimum, summary.maximum) == (101, 50, 0, 100)
    assert summary.variance == pytest.approx(101 * 102 / 12)
    assert summary.percentiles == {p: pytest.approx(p) for p in (10, 25, 50, 75, 90, 95, 99)}


@pytest.mark.parametrize("tests", [1, 3])
def test_welch_agrees_with_scipy(tests):
    first, second = [10.1, 9.7, 10.4, 9.9, 10.0], [10.2, 11.9, 10.8, 12.4, 11.1, 10.5, 11.6]
    expected = stats.ttest_ind(second, first, equal_var=False)
    found = welch(summarise(first), summarise(second), 0.01, tests)
    assert (found.t, found.degrees_of_freedom) == pytest.approx((expected.statistic, expected.df))
    assert found.p_value == pytest.approx(expected.pvalue * tests)
    interval = found.change - found.margin, found.change + found.margin
    assert interval == pytest.approx(expected.confidence_interval(1 - 0.01 / tests))
    assert found.different == (tests == 1) == (found.relative_interval[0] > 0)


def test_false_alarms_stay_at_alpha_for_many_commands():
    draw, alarms = normal(1), 0
    for _ in range(1000):
        first = draw(100, 1, 8)
        alarms += any(welch(first, draw(100, 3, 8), 0.05, tests=4).different for _ in range(4))
    assert 25 <= alarms <= 70


def test_the_interval_covers_and_the_detectable_difference_is_found():
    draw = normal(2)
    detectable = np.mean(
        [welch(draw(100, 5, 20), draw(100, 5, 20), 0.01).detectable for _ in range(50)]
    )
    results = [welch(draw(100, 5, 20), draw(100 + detectable, 5, 20), 0.01) for _ in range(1000)]
    assert np.mean([result.different for result in results]) == pytest.approx(POWER, abs=0.05)
    intervals = [result.relative_interval for result in results]
    assert 980 <= sum(low < detectable / 100 < high for low, high in intervals) < 1000


def test_figures_that_never_vary_or_are_near_zero():
    one, two = summarise([1.0, 1.0]), summarise([2.0, 2.0])
    assert (welch(one, one, 0.01).different, welch(one, one, 0.01).p_value) == (False, 1)
    doubled = welch(one, two, 0.01)
    assert (doubled.different, doubled.t, doubled.relative_interval) == (True, None, (1, 1))
    from_nothing = welch(summarise([0.0, 0.0]), summarise([1.0, 3.0]), 0.01)
    assert (from_nothing.relative_change, from_nothing.relative_interval) == (None, None)
    assert math.isfinite(from_nothing.margin)


@pytest.mark.parametrize("commands", [2, 3, 5])
def test_a_steady_drift_falls_on_all_alike(commands):
    order = list(balanced_order(commands, 100))
    rounds = [tuple(order[start : start + commands]) for start in range(0, len(order), commands)]
    assert all(sorted(one) == list(range(commands)) for one in rounds)
    assert len(set(rounds[::2])) > 1
    lateness = Counter()
    for position, command in enumerate(order):
        lateness[command] += position
    assert len(set(lateness.values())) == 1
