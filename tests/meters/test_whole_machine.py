"""Batteries, Cray nodes and IPMI."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from greencc.base.errors import Broken
from greencc.meters.battery import open_battery
from greencc.meters.cray import open_cray
from greencc.meters.ipmi import open_ipmi
from tests.support.sysfs import set_value, ticking, write_battery, write_files


@pytest.mark.parametrize(
    "files",
    [
        {"power_now": 12_000_000},
        {"current_now": 1_000_000, "voltage_now": 12_000_000},
        {"current_now": -1_000_000, "voltage_now": 12_000_000},
    ],
)
def test_discharging_batteries_add_up(sysfs, poll, watts, files):
    write_battery(sysfs, **files)
    write_battery(sysfs, "BAT1", power_now=3_000_000)
    write_battery(sysfs, "BAT2", "Not charging", power_now=50_000_000)
    write_battery(sysfs, "hidpp_battery_0", scope="Device", power_now=50_000_000)
    rows, _ = poll(open_battery(str(sysfs)), lambda: time.sleep(0.3))
    assert watts(rows) == pytest.approx([15], rel=0.1)


def test_a_charging_battery_is_no_meter(sysfs, poll, refusal):
    battery = write_battery(sysfs, power_now=12_000_000)
    _, warnings = poll(open_battery(str(sysfs)), lambda: set_value(battery / "status", "Charging"))
    assert "gave no reading" in warnings[-1]
    assert "unplug" in refusal(open_battery, sysfs).remedy


def test_cray_counts_whole_joules_with_a_time_stamp(sysfs):
    names = ["energy", "cpu_energy", "memory_energy", "accel0_energy"]
    folder = write_files(sysfs / "cray/pm_counters", raw_scan_hz=10, **dict.fromkeys(names, "0 J"))
    with ticking(*(folder / name for name in names), unit=1, suffix=" J 7810213855886 us"):
        meter = open_cray(str(sysfs))
    assert [(c.domain, c.in_total) for c in meter.channels] == [
        *[("machine", True), ("package", False), ("dram", False), ("gpu", False)]
    ]
    set_value(folder / "energy", "5000 J 1 us")
    with meter.reading([]) as read:
        set_value(folder / "energy", "5400 J 2 us")  # a node with GPUs draws kilowatts
        assert read() == [400_000_000, 0, 0, 0]


@pytest.fixture
def ipmitool(sysfs, tmp_path, monkeypatch):
    """Sets what an ipmitool on PATH does."""
    write_files(sysfs / "class/ipmi/ipmi0")
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")

    def install(script):
        check = '[ "$*" = "dcmi power reading" ] || exit 1'
        (tmp_path / "ipmitool").write_text(f"#!/bin/sh\n{check}\n{script}\n")
        (tmp_path / "ipmitool").chmod(0o755)

    return install


def reading(watts, state):
    return f"""echo '
    Instantaneous power reading:                   {watts} Watts
    Average power reading over sample period:      999 Watts
    Power reading state is:                   {state}'"""


@pytest.mark.parametrize("state", ["activated", "deactivated"])  # the second is OpenBMC's
def test_ipmi_integrates_the_instantaneous_watts(sysfs, ipmitool, poll, watts, state):
    ipmitool(reading(210, state))
    rows, _ = poll(meter := open_ipmi(str(sysfs)), lambda: time.sleep(0.3))
    assert watts(rows) == pytest.approx([210], rel=0.1)
    assert "did not move" in meter.doubts(60)[0].cause


@pytest.mark.parametrize(
    ("script", "state", "said"),
    [
        (reading(0, "deactivated"), "broken", "is deactivated"),
        (reading(0, "activated"), "broken", "no watts"),
        ("echo 'DCMI request failed' >&2; exit 1", "broken", "DCMI request failed"),
        ("echo 'Could not open device at /dev/ipmi0' >&2; exit 1", "denied", "/dev/ipmi0"),
    ],
    ids=["deactivated", "zero", "unsupported", "denied"],
)
def test_ipmi_refusals(sysfs, ipmitool, refusal, script, state, said):
    ipmitool(script)
    problem = refusal(open_ipmi, sysfs)
    assert (problem.code, said in problem.cause) == (state, True)


@pytest.mark.parametrize(
    ("script", "failures"), [(reading(210, "activated"), 0), ("exit 1", 16)], ids=["works", "fails"]
)
def test_a_nodes_ranks_share_each_ipmi_reading(
    sysfs, ipmitool, tmp_path, monkeypatch, script, failures
):
    monkeypatch.setenv("OMPI_COMM_WORLD_RANK", "0")
    monkeypatch.setenv("OMPI_COMM_WORLD_LOCAL_SIZE", "16")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr("greencc.meters.ipmi.SECOND_NS", 10**12)
    ipmitool(f"echo >> {tmp_path}/asked; {script}")
    with ThreadPoolExecutor(16) as pool:
        ranks = [pool.submit(open_ipmi, str(sysfs)) for _ in range(16)]
    assert sum(isinstance(rank.exception(), Broken) for rank in ranks) == failures
    assert (tmp_path / "asked").read_text() == "\n"
    # An old reading is not used.
    monkeypatch.setattr("greencc.meters.ipmi.SECOND_NS", 2)
    ipmitool(reading(150, "activated"))
    assert [sensor.read() for sensor in open_ipmi(str(sysfs))._sensors] == [150]
