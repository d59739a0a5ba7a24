"""Whole runs against a counter that ticks and wraps in real time."""

import subprocess

import pytest

from tests.support.commands import function, profile

pytestmark = pytest.mark.alone


def test_equal_time_at_different_power_gets_its_true_share(rapl, built, sampler):
    document = profile(built("draws_power.c"), "phases", "6", launcher=sampler[1])
    true_cool, true_hot = map(float, document["stdout"].split())
    cool, hot = (function(document, name)["joules"] for name in ("cool", "hot"))
    energy = document["energy"]
    assert (document["meter"], document["basis"]) == ("powercap", "measured")
    for joules, truth in ((cool, true_cool), (hot, true_hot)):
        assert joules / energy["program_joules"] == pytest.approx(
            truth / (true_cool + true_hot), abs=0.02
        )
    idle = 12 * document["wall_seconds"]
    assert energy["total_joules"] == pytest.approx(true_cool + true_hot + idle, rel=0.005)
    assert energy["idle_joules"] == pytest.approx(idle, rel=0.03)
    assert energy["other_joules"] < 0.1 * (true_cool + true_hot)
    assert sum(span["joules"] for span in document["power"]) == pytest.approx(
        energy["total_joules"]
    )
    assert "measured by powercap over package" in document["stderr"]


def test_a_sleeping_program_is_charged_nothing(rapl, built):
    energy = profile(built("draws_power.c"), "sleep", "1.5")["energy"]
    assert energy["total_joules"] == pytest.approx(18, rel=0.1)
    assert energy["program_joules"] < 0.005 * energy["total_joules"]


@pytest.mark.parametrize("mode", ["sleep", "steady"])
def test_a_busy_neighbour_is_booked_apart(rapl, built, mode):
    program = built("draws_power.c")
    profile("true")  # takes the quiet baseline
    with subprocess.Popen([program, "steady", "30", "1"]) as neighbour:
        try:
            document = profile(program, mode, "2")
        finally:
            neighbour.kill()
    energy, truth = document["energy"], sum(map(float, document["stdout"].split()))
    assert "quiet baseline" in document["idle"]["source"]
    assert energy["other_joules"] == pytest.approx(30 * document["wall_seconds"], rel=0.1)
    own = energy["program_joules"] + energy["probe_joules"]
    assert own == pytest.approx(truth, rel=0.1, abs=0.3)
