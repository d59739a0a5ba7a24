import os
import time

import pytest

from greencc.meters import hwmon
from greencc.meters.meter import Channel
from tests.support.commands import UNPRIVILEGED, sh
from tests.support.sysfs import set_value, ticking, write_files, write_hwmon


@pytest.mark.parametrize("driver", ["amd_energy", "zenergy"])
def test_amd_energy_adds_sockets_and_not_cores(sysfs, driver):
    write_hwmon(sysfs, 0, "nvme", energy1_label="Esocket7", energy1_input=0)
    labels = ["Ecore000", "Ecore001", "Esocket0", "Esocket1"]
    device = write_hwmon(sysfs, 1, driver)
    for index, label in enumerate(labels, 1):
        write_files(device, **{f"energy{index}_label": label, f"energy{index}_input": 0})
    with ticking(*device.glob("*_input")):
        meter = hwmon.open_amd_energy(str(sysfs))
    assert meter.channels == [Channel("package", 0, True), Channel("package", 1, True)]
    with meter.reading([]) as read:
        set_value(device / "energy4_input", int((device / "energy4_input").read_text()) + 2500)
        assert read() == [0, 2500]


def test_amd_energy_tells_denied_from_absent(sysfs):
    device = write_hwmon(sysfs, 0, "amd_energy", energy1_label="Esocket0", energy1_input=0)
    (device / "energy1_input").chmod(0)
    result = sh(*UNPRIVILEGED, "greencc", "calibrate", status=2)
    assert "one group" in result.stderr


def test_apm_integrates_each_package_in_bus_order(sysfs, poll, watts):
    for number, address, microwatts in [(2, "00:19.4", 70_000_000), (10, "00:18.4", 30_000_000)]:
        # Older kernels keep the files under device/.
        pci = write_files(sysfs / "devices" / address, name="fam15h_power", power1_crit=125_000_000)
        write_files(pci, power1_input=microwatts)
        os.mkfifo(pci / "power1_average")  # reading it would block
        (write_files(sysfs / "class/hwmon" / f"hwmon{number}") / "device").symlink_to(pci)
    meter = hwmon.open_fam15h_power(str(sysfs))
    assert meter.channels == [Channel("package", 0, True), Channel("package", 1, True)]
    rows, warnings = poll(meter, lambda: time.sleep(0.3))
    assert (watts(rows), warnings) == (pytest.approx([30, 70], rel=0.1), [])


def test_a_sensor_that_fails_loses_that_span_only(sysfs, poll):
    sensor = write_hwmon(sysfs, 0, "fam15h_power", power1_input=40_000_000) / "power1_input"

    def fail_for_a_while():
        for value in ("", 40_000_000):
            time.sleep(0.2)
            set_value(sensor, value)
        time.sleep(0.2)

    rows, (warning,) = poll(hwmon.open_fam15h_power(str(sysfs)), fail_for_a_while)
    lost = float(warning.partition("no reading for ")[2].split()[0])
    elapsed = (rows[-1, 0] - rows[0, 0]) / 1e9
    assert 0 < lost < elapsed
    assert rows[-1, 1] / 1e6 == pytest.approx(40 * (elapsed - lost), rel=0.1)


def test_acpi_is_the_whole_machine_and_slow(sysfs, poll, watts):
    write_hwmon(sysfs, 0, "power_meter", power1_average=180_000_000, power1_average_interval=2000)
    meter = hwmon.open_acpi(str(sysfs))
    assert (meter.channels, meter.period_ns) == ([Channel("machine", None, True)], 2 * 10**9)
    rows, _ = poll(meter, lambda: time.sleep(0.3))
    assert watts(rows) == pytest.approx([180], rel=0.1)
    assert meter.doubts(7.9)[0].remedy == "measure for 8 s or more"


def test_acpi_all_ones_means_unknown(sysfs, refusal):
    write_hwmon(sysfs, 0, "power_meter", power1_average=0xFFFFFFFF * 1000)
    assert refusal(hwmon.open_acpi, sysfs).code == "broken"


@pytest.mark.parametrize("kind", ["input", "average"])
def test_an_apu_is_a_package_and_a_card_is_a_gpu(sysfs, kind):
    write_hwmon(sysfs, 0, "amdgpu", **{f"power1_{kind}": 90_000_000})
    write_hwmon(sysfs, 1, "amdgpu", in1_label="vddnb", **{f"power1_{kind}": 9_000_000})
    assert hwmon.open_amdgpu(str(sysfs)).channels == [Channel("package", 0, True)]
    assert hwmon.open_radeon(str(sysfs)).channels == [Channel("gpu", 0, False)]


def test_a_card_is_read_only_while_it_is_awake(sysfs):
    card = write_hwmon(sysfs, 0, "amdgpu", power1_input=90_000_000)
    power = write_files(card / "device/power", runtime_status="suspended")
    meter = hwmon.open_radeon(str(sysfs))
    with meter.reading([]) as read:
        assert (read(), meter.doubts(1)[0].cause) == ([0], "GPU 0 was asleep")
        set_value(power / "runtime_status", "active")
        assert (read()[0] > 0, meter.doubts(1)) == (True, [None])


@pytest.mark.parametrize("microwatts", [0, 26_000, 9_000_000_000])
def test_an_apu_that_reports_nonsense_is_refused(sysfs, refusal, microwatts):
    write_hwmon(sysfs, 0, "amdgpu", in1_label="vddnb", power1_input=microwatts)
    assert "no credible power" in refusal(hwmon.open_amdgpu, sysfs).cause
