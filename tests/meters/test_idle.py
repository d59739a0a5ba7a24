import os
import time

import pytest

from greencc.meters.choice import choose_meter
from greencc.models.calibration import Calibration, IdlePower, store_calibration
from greencc.models.microarchitecture import detect_cpu
from greencc.record import idle
from tests.support.sysfs import set_value, write_hwmon


@pytest.fixture
def sensor(sysfs, tmp_path, monkeypatch):
    monkeypatch.setenv("GREENCC_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("GREENCC_CONFIG", str(tmp_path / "config"))
    write_hwmon(sysfs, 1, "amdgpu", power1_average=20_000_000)
    return write_hwmon(sysfs, 0, "fam15h_power", power1_input=12_000_000) / "power1_input"


def test_a_quiet_baseline_has_each_channel_and_is_kept(sensor, monkeypatch):
    monkeypatch.setattr(idle, "busy_ns", lambda: 0)
    first = idle.idle_power(choose_meter("auto", []), [])
    assert first.channel_watts[:2] == pytest.approx((12, 20), rel=0.1)
    assert first.watts == first.channel_watts[0]
    set_value(sensor, 50_000_000)
    second = idle.idle_power(choose_meter("auto", []), [])
    assert (second.channel_watts, "min before" in second.source) == (first.channel_watts, True)


def calibrate(meter, taken_at):
    cpu, power = detect_cpu(), IdlePower(meter.identity, [9.5], 0.01, taken_at)
    return store_calibration(cpu, Calibration(cpu.name, None, power))


def test_calibrated_idle_is_for_its_own_meter_only(sensor):
    calibrate(meter := choose_meter("fam15h_power", []), time.time())
    assert (idle.idle_power(meter, []).watts, idle.known_idle(meter).source) == (9.5, "calibration")
    assert idle.known_idle(choose_meter("radeon", [])) is None


@pytest.mark.parametrize(("hours", "is_kept"), [(23, True), (25, False)])
def test_calibrated_idle_expires_after_a_day(sensor, hours, is_kept):
    meter, then = choose_meter("fam15h_power", []), time.time() - hours * 3600
    calibrate(meter, then)
    assert bool(idle.known_idle(meter)) == is_kept
    os.utime(calibrate(meter, None), (then, then))  # as the first release stored it
    assert bool(idle.known_idle(meter)) == is_kept
