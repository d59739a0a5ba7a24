"""No command calls a reading measured if the sensor did not move, or is too slow."""

import json
import os
import time

import pytest

from greencc import GreenccError, PowerMeter
from greencc.analysis.calibrate.loads import Load
from greencc.analysis.calibrate.machine import measure
from greencc.meters.choice import choose_meter
from tests.support.commands import profile, sh, warned
from tests.support.sysfs import (
    set_value,
    ticking,
    wavering,
    write_battery,
    write_hwmon,
    write_zone,
)

UNTRACED = ["--tracer", "none", "--idle", "5"]


@pytest.fixture
def sensor(sysfs):
    """It is due to update every 10 ms."""
    return write_hwmon(sysfs, 0, "fam15h_power", power1_input=30_000_000) / "power1_input"


def assert_modelled(document, cause):
    assert (document["meter"], document["basis"], document["power"]) == ("model", "modelled", [])
    assert (document["idle"], document["energy"]["program_joules"] > 0) == (None, True)
    assert warned(document, cause), document["warnings"]


def test_a_run_is_modelled_unless_its_sensor_moves(sensor):
    assert_modelled(profile("sleep", "0.1", options=UNTRACED), "did not move")
    refusal = sh("greencc", "run", "--require-measured", *UNTRACED, "sleep", "0.1", status=125)
    assert "--require-measured: the fam15h_power meter's reading did not move" in refusal.stderr
    moves = f"echo 31000000 1<> {sensor}; sleep 0.1"
    assert profile("sh", "-c", moves, options=UNTRACED)["basis"] == "measured"


def test_a_series_does_not_mix_a_meter_and_a_model(sensor):
    moves = f"sh -c 'echo $((30000000 + $$)) 1<> {sensor}; sleep 0.1'"
    refusal = sh("greencc", "compare", "--idle", "5", moves, "sleep 0.1", status=2).stderr
    assert "some runs were measured, but in one the fam15h_power meter's reading did not" in refusal


def test_a_battery_serves_only_by_name_and_for_long_runs(sysfs):
    level = write_battery(sysfs, power_now=12_000_000) / "power_now"
    assert choose_meter("auto", []) is None
    with wavering(level, 12_000_000):
        document = profile("true", options=["--meter", "battery", *UNTRACED])
    assert_modelled(document, "measure for 60 s or more")

    meter = choose_meter("battery", [])
    with meter.reading([]) as read:
        for update in range(4):
            assert "did not move" in meter.doubts(60)[0].cause
            set_value(level, 13_000_000 + update)
            read()
    assert meter.doubts(60) == [None]


def test_a_hypervisors_slow_copy_of_rapl_does_not_measure_a_short_run(sysfs):
    with ticking(write_zone(sysfs, "0", "package-0"), seconds=0.15):
        assert profile("true", options=UNTRACED)["basis"] == "modelled"


def test_a_counter_that_stops_is_no_measurement(sysfs, poll):
    with ticking(counter := write_zone(sysfs, "0", "package-0")):
        meter = choose_meter("powercap", [])
    poll(meter, lambda: None)
    assert "did not move" in meter.doubts(0.1)[0].cause
    poll(meter, lambda: set_value(counter, int(counter.read_text()) + 1000))
    assert "missed 100% of the time" in meter.doubts(0.1)[0].cause


def test_a_sensor_that_misses_most_of_the_time_is_no_measurement(sensor):
    meter = choose_meter("auto", [])
    with meter.reading([]) as read:
        for value in (31_000_000, ""):
            set_value(sensor, value)
            read()
        time.sleep(0.3)
        read()
    assert "missed" in meter.doubts(1)[0].cause


@pytest.mark.parametrize(
    ("driver", "cause"), [("fam15h_power", "did not move"), ("power_meter", "with --interval")]
)
def test_watch_turns_to_the_model(sysfs, driver, cause):
    write_hwmon(sysfs, 0, driver, power1_input=30_000_000, power1_average=30_000_000)
    options = ["-n", 1, "--interval", 0.1, "--format", "json"]
    frame = json.loads(sh("greencc", "watch", os.getpid(), *options).stdout)
    assert (frame["basis"], frame["domain_watts"], warned(frame, cause)) == ("modelled", {}, True)


def test_calibrate_fits_nothing(sensor):
    refusal = sh("greencc", "calibrate", "--seconds", 0.02, status=2).stderr
    assert "too slow for runs of 0.02 s; give --seconds 0.04 or more" in refusal
    with pytest.raises(GreenccError, match=r"nothing can be fitted.*did not move"):
        measure(choose_meter("auto", []), [Load("sleep", ["sleep", "0.05"], 1)], [], [])


def test_the_python_interface_warns(sysfs):
    write_battery(sysfs, power_now=12_000_000)
    too_slow = "no measurement, because the battery meter is too slow"
    with PowerMeter() as meter, pytest.warns(RuntimeWarning, match=too_slow), meter.measure():
        pass
    with pytest.warns(RuntimeWarning, match=too_slow), PowerMeter() as meter:
        meter.energy()
