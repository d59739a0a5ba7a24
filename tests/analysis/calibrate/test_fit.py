from dataclasses import replace

import numpy as np
import pytest

from greencc.analysis.calibrate.fit import fit
from greencc.analysis.calibrate.observations import Observations, fit_models
from greencc.base.errors import GreenccError
from tests.support.readings import KNOWN_IDLE_WATTS, KNOWN_NANOJOULES, simulate


@pytest.mark.parametrize("seed", range(5))
def test_known_weights_come_back_from_noisy_readings(seed):
    models = fit_models(simulate(seed, rows=2000), "simulated")
    assert models.events.nanojoules == pytest.approx(KNOWN_NANOJOULES, rel=0.05)
    assert models.idle_watts == pytest.approx(KNOWN_IDLE_WATTS, rel=0.05)
    assert models.total_error == pytest.approx(0.03 * np.sqrt(2 / np.pi), rel=0.1)  # the noise


def test_a_weight_is_never_negative():
    seen = simulate(0, rows=400)
    spare = np.random.default_rng(1).uniform(0, 1e9, 400)
    seen = replace(seen, watts=seen.watts - spare * 3e-9, events=seen.events | {"branches": spare})
    assert fit_models(seen, "simulated").events.nanojoules["branches"] == 0


def test_the_error_is_of_rows_that_the_fit_did_not_see():
    assert fit(np.eye(5), np.ones(5), np.arange(5)).error == 1


def test_class_costs_and_watts_per_cpu_come_back():
    random, factors = np.random.default_rng(0), {"integer": 1.5, "load": 3, "divide": 0.8}
    counted = {kind: random.uniform(0, 2, 200) ** 2 for kind in factors}
    active = sum(counted[kind] * factor for kind, factor in factors.items())
    seen = Observations(
        "simulated runs",
        10 + active * random.normal(1, 0.03, 200),
        np.arange(200) % 17,
        {"task-clock": active / 6 * 1e9},
        10,
        counted | {"atomic": np.zeros(200)},
        "x86-64/1",
    )
    models = fit_models(seen, "simulated")
    unseen = models.costs.factors.pop("atomic")
    assert models.costs.factors == pytest.approx(factors, rel=0.05)
    assert min(factors.values()) < unseen < max(factors.values())
    assert (models.cpu_watts.watts, models.events) == (pytest.approx(6, rel=0.05), None)


def loaded(cpus, watts, **events):
    noisy = 10 + watts * np.random.default_rng(0).normal(1, 0.01, len(cpus))
    rates = {"task-clock": cpus * 1e9, **events}
    return fit_models(Observations("runs", noisy, np.arange(len(cpus)) % 17, rates, 10), "runs")


def test_a_step_and_a_slope_come_back_only_from_several_loads():
    cpus = np.repeat([1.0, 4, 8], 17)
    line = loaded(cpus, 12 + 3 * cpus).cpu_watts.line
    assert (line.step_watts, line.slope_watts) == pytest.approx((12, 3), rel=0.03)
    alone = loaded(np.ones(17), np.full(17, 15)).cpu_watts
    assert (alone.watts, alone.line) == (pytest.approx(15, rel=0.03), None)


def test_events_are_judged_against_cpu_time():
    cpus = np.repeat([1.0, 4, 8], 17)
    misses = cpus * np.random.default_rng(1).uniform(0, 1e8, len(cpus))
    assert loaded(cpus, 12 + 3 * cpus, cycles=cpus * 3e9).events.beats_cpu_time is False
    by_misses = loaded(cpus, 3 * cpus + misses * 6e-8, **{"cache-misses": misses})
    assert by_misses.events.beats_cpu_time is True


def test_a_meter_that_ignores_the_load_is_refused():
    with pytest.raises(GreenccError, match="hardly rises"):
        fit_models(replace(simulate(0, rows=100), watts=np.full(100, 50.0)), "flat")
