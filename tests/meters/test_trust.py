"""No command calls a reading measured if the sensor did not move, or is too slow."""

import itertools
import json
import os
import shlex
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from greencc import GreenccError, PowerMeter
from greencc.analysis.calibrate.loads import Load
from greencc.analysis.calibrate.machine import measure
from greencc.experiments.tune.bench import Bench
from greencc.measure.series import Procedure, run_series
from greencc.meters.choice import choose_meter
from greencc.profile.store import read_profile
from greencc.record.vetting import doubts_of_run
from greencc.tracers.request import Request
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


def moving_unless(sensor, condition):
    """A command that moves the sensor unless a shell condition holds of its run's number, n."""
    move = f"echo $((30000000 + n)) 1<> {sensor}"
    return ["sh", "-c", f"echo >> runs; n=$(wc -l < runs); {condition} || {move}; sleep 0.05"]


@pytest.mark.parametrize(
    ("still", "basis", "runs"), [(1, "modelled", 4), (2, "modelled", 4), (3, "measured", 5)]
)
def test_one_still_run_neither_mixes_nor_ends_a_series(sensor, still, basis, runs):
    request = Request(moving_unless(sensor, f"[ $n = {still} ]"), tracer="none", idle_watts=5)
    kept = []
    run_series([request], Procedure(3, warmups=1), lambda trial, _: kept.append(trial.profile))
    assert [one.basis for one in kept] == [basis] * 3
    assert all(("did not move" in str(one.warnings)) == (basis == "modelled") for one in kept)
    assert Path("runs").read_text().count("\n") == runs


def test_later_runs_of_a_measured_series_may_be_half_as_long(sensor):
    meter = choose_meter("auto", [])
    with meter.reading([]) as read:
        set_value(sensor, 31_000_000)
        read()
    later, shortest = Request(follows_measured=True), meter.shortest_seconds
    assert doubts_of_run(meter, later, 0.6 * shortest) == [None]
    assert "too slow" in doubts_of_run(meter, later, 0.4 * shortest)[0].cause
    assert "too slow" in doubts_of_run(meter, Request(), 0.6 * shortest)[0].cause


def test_the_runs_before_a_meter_sticks_are_kept(sensor):
    command = moving_unless(sensor, "[ $n -gt 3 ]")
    stopped = sh("greencc", "run", "--repeat", 5, "-o", "kept", *UNTRACED, *command, status=125)
    assert "some runs were measured, but in one the fam15h_power meter's" in stopped.stderr
    assert len(read_profile(Path("kept")).runs) == 3

    Path("runs").unlink()
    line = shlex.join(moving_unless(sensor, "[ $n -gt 6 ]"))
    options = ["--idle", 5, "--warmup", 0, "--no-early-stop", "--format", "csv"]
    stopped = sh("greencc", "compare", *options, line, f"{line} other", status=2)
    assert "some runs were measured" in stopped.stderr
    assert stopped.stdout.count("measured") == 6


def test_tuning_goes_on_with_the_model_if_the_meter_sticks(sensor):
    bench, trials = Bench.__new__(Bench), []  # its runs need no project
    bench._request, bench.show = Request(tracer="none", idle_watts=5), lambda _: None
    bench.behaviour = SimpleNamespace(command=lambda _: moving_unless(sensor, "[ $n -gt 1 ]"))
    assert bench.run([SimpleNamespace(build=SimpleNamespace(program=None))], 2, trials)
    assert [trial.profile.basis for trial in trials] == ["modelled"] * 2


def test_a_probe_that_is_kept_waiting_does_not_take_rapl_for_slow(sysfs, monkeypatch):
    counter, steps, sleep = write_zone(sysfs, "0", "package-0"), itertools.count(1), time.sleep
    monkeypatch.setattr(time, "sleep", lambda _: (sleep(0.06), set_value(counter, next(steps))))
    assert choose_meter("powercap", []).period_ns == 1_000_000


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
