"""Attribution on recordings that are written by formula, so that the truth is known."""

import io

import numpy as np
import pytest

from greencc.attribute.cpu_time import CpuTime
from greencc.attribute.metered import book_metered
from greencc.attribute.shares import fractions
from greencc.meters.meter import Channel
from greencc.record.recording import (
    SAMPLE,
    Ending,
    Idle,
    Readings,
    Recording,
    checkpoint_type,
    reading_type,
)

MS = 1_000_000
CHANNELS = [Channel("package", 0, True), Channel("cores", 0, False)]


def book(watts, running, *, tick_ms=1, sample_ms=1, noise=0.0, neighbour=0.0, seed=0, warns=None):
    """`watts` above a 20 W idle, and which function runs (-1 for none), for each millisecond."""
    chance = np.random.default_rng(seed)
    length = len(watts)
    energy_uj = np.cumsum([0, *(watts + 20 + chance.normal(0, noise, length))]) * 1000
    ticks = np.unique([*range(0, length, tick_ms), length])
    readings = np.zeros(len(ticks), reading_type(CHANNELS))
    readings["time_ns"] = ticks * MS
    readings["energy_uj"] = np.transpose([energy_uj[ticks], energy_uj[ticks] / 2])

    busy = np.flatnonzero(running >= 0)
    taken = busy[sample_ms // 2 :: sample_ms]
    samples = np.zeros(len(taken), SAMPLE)
    samples["time_ns"], samples["weight_ns"] = taken * MS + MS // 2, sample_ms * MS
    samples["offset"] = running[taken]

    checkpoints = np.zeros(length // 100 + 1, checkpoint_type(1))
    checkpoints["measuring"] = 1
    checkpoints["time_ns"] = np.arange(0, length + 1, 100) * MS
    checkpoints["program_ns"] = np.cumsum([0, *(running >= 0)])[::100] * MS
    machine_ns = (
        checkpoints["program_ns"] + neighbour * checkpoints["time_ns"] + chance.integers(10 * MS)
    )
    checkpoints["machine_ns"][:, 0] = machine_ns // (10 * MS) * 10 * MS

    meter = Readings("test", CHANNELS, io.BytesIO(readings.tobytes()), Idle(20, 0, "test"))
    ending = Ending(0, len(busy) / 1000, 0)
    spool = io.BytesIO(samples.tobytes())
    recording = Recording([], 0, ending, checkpoints, spool, meter, sampler="test")
    metered = book_metered(recording, CpuTime(recording), meter)
    booking = metered.bookings["total"]
    assert [notice.code for notice in metered.warnings] == ([warns] if warns else [])
    joules = {offset: joules for _, offset, _, _, joules in booking.ledger.places()}
    rest = booking.idle_joules + booking.other_joules + booking.unsampled_joules
    assert booking.total_joules == pytest.approx(energy_uj[-1] / 1e6, abs=1e-5)
    assert sum(joules.values()) + rest == pytest.approx(booking.total_joules)
    return booking, joules


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("faults", [{}, {"tick_ms": 3}, {"sample_ms": 4}, {"noise": 8.0}], ids=str)
def test_shares_are_unbiased(faults, seed):
    running = np.arange(30_000) // 73 % 2
    _, joules = book(np.where(running, 12.0, 4.0), running, seed=seed, **faults)
    assert joules[0] / sum(joules.values()) == pytest.approx(0.25, abs=0.012)
    assert sum(joules.values()) == pytest.approx(240, rel=0.02)


def test_short_bursts_keep_their_energy():
    running = np.where(np.arange(10_000) % 10 == 0, 0, -1)
    booking, joules = book(np.where(running == 0, 30.0, 0.0), running, sample_ms=4)
    assert joules[0] + booking.unsampled_joules == pytest.approx(30, rel=0.03)


def test_noise_in_idle_power_is_not_charged_to_a_sleeper():
    running = np.where(np.arange(10_000) % 1000 == 0, 0, -1)
    _, joules = book(np.where(running == 0, 10.0, 3.0), running, warns="above-idle")
    assert joules[0] <= 0.01 * 60 + 1e-9


def test_bursts_between_slow_readings_keep_their_energy_and_are_flagged():
    running = np.where(np.arange(10_000) % 500 < 40, 0, -1)
    watts = np.where(running == 0, 100.0, 0.0)
    _, joules = book(watts, running, tick_ms=100, warns="coarse-readings")
    assert joules[0] == pytest.approx(80, rel=0.001)


def test_power_that_outlasts_each_burst_is_flagged():
    running = np.where(np.arange(10_000) % 500 < 20, 0, -1)
    watts = np.where(np.arange(10_000) % 500 < 60, 30.0, 0.0)
    booking, joules = book(watts, running, warns="above-idle")
    assert (joules[0], booking.idle_joules) == pytest.approx((24, 212), rel=0.001)


def test_a_neighbour_gets_its_share_by_cpu_time():
    running = np.zeros(5000, int)
    booking, joules = book(np.full(5000, 30.0), running, neighbour=2.0)
    assert (joules[0], booking.other_joules) == pytest.approx((50, 100), rel=0.01)


def test_costs_refine_only_what_has_few_samples():
    parts = fractions([900, 97, 3, 0], [9.0, 0.97, 0.03, 0], [1, 5000, 10, 10])
    assert parts[:2] == pytest.approx([0.9, 0.097])
    assert parts[2] > parts[3] > 0
    assert fractions([0, 0], [0, 0], [1, 3]).tolist() == [0.25, 0.75]
