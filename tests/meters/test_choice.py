import json
import sys
from random import random

import pytest

from greencc.base.errors import GreenccError
from greencc.commands import dispatch
from greencc.meters.choice import METERS, choose_meter
from greencc.meters.meter import Channel
from greencc.meters.sensors import Sensor, SensorMeter
from greencc.profile.store import read_profile
from tests.support.commands import sh
from tests.support.sysfs import ticking, write_battery, write_files, write_hwmon, write_zone


def test_a_bad_name_lists_the_good_ones():
    with pytest.raises(GreenccError, match=r"auto, powercap, perf.*csv:FILE, events"):
        choose_meter("rapl", [])


@pytest.mark.parametrize("name", ["model", "events", "events:pentium4"])
def test_models_are_no_meter(name):
    assert choose_meter(name, []) is None


@pytest.mark.parametrize("name", sorted(METERS.keys() - {"nvml"}))
def test_each_meter_can_be_absent(name, sysfs, refusal):
    assert refusal(METERS[name], sysfs).code == "absent"


def test_a_whole_machine_meter_is_never_added_to_rapl(sysfs):
    write_hwmon(sysfs, 0, "power_meter", power1_average=180_000_000)
    write_battery(sysfs, power_now=12_000_000)
    with ticking(write_zone(sysfs, "0", "package-0")):
        meter = choose_meter("auto", [])
    assert [channel.domain for channel in meter.channels if channel.in_total] == ["package"]


def test_the_next_best_is_taken_with_the_reason(sysfs):
    write_zone(sysfs, "0", "package-0")
    write_hwmon(sysfs, 0, "power_meter", power1_average=180_000_000)
    warnings = []
    assert choose_meter("auto", warnings).name == "acpi"
    assert "coarser acpi meter" in warnings[0]
    assert "does not advance" in warnings[0]


def test_importing_the_package_loads_nothing_else():
    code = "import sys; before = {*sys.modules}; import greencc; print({*sys.modules} - before)"
    assert sh(sys.executable, "-c", code).stdout == "{'greencc'}\n"


@pytest.mark.parametrize(
    ("path", "content", "codes"),
    [
        ("sys/class/misc/sgx_enclave/dev", b"10:125\n", ["sgx"]),
        ("sys/bus/acpi/devices/INT0E0C:00/status", b"15\n", ["sgx"]),
        ("sys/bus/acpi/devices/INT0E0C:00/status", b"0\n", []),
        ("dev/cpu/0/msr", bytes(0xBC) + b"\1" + bytes(7), ["energy-filtering"]),
        ("dev/cpu/0/msr", b"\1" * 0xBC + bytes(8), []),
    ],
    ids=["device", "firmware", "firmware off", "register", "register off"],
)
def test_energy_filtering_brings_a_warning_of_noise(sysfs, path, content, codes):
    write_files((sysfs.parent / path).parent)
    (sysfs.parent / path).write_bytes(content)
    with ticking(write_zone(sysfs, "0", "package-0")):
        for name in ("auto", "powercap"):
            assert choose_meter(name, warnings := []).name == "powercap"
            assert [warning.code for warning in warnings] == codes


def test_a_new_meter_is_one_function_and_one_row(sysfs, tmp_path, monkeypatch, capfd):
    def open_plug(sysfs):
        sensor = Sensor(Channel("machine", None, in_total=True), lambda: 40 + random())
        return SensorMeter("plug", sysfs, [sensor], 1_000_000)

    monkeypatch.setitem(METERS, "plug", open_plug)
    assert dispatch(["doctor", "--format", "json"], ["doctor"]) == 0
    report = json.loads(capfd.readouterr().out)
    assert {check["name"]: check["state"] for check in report["checks"]}["plug"] == "ok"
    assert report["run"]["meter"] == "plug"

    path = tmp_path / "plug.greencc"
    assert (
        dispatch(
            ["run", "--meter", "plug", "--idle", "0", "-o", str(path), "sleep", ".01"], ["run"]
        )
        == 0
    )
    assert read_profile(path).meter == "plug"
