import os
import time

import pytest

from greencc.core.counting import Event
from greencc.meters.perf_power import open_perf_power
from tests.support.commands import sh
from tests.support.sysfs import write_power_pmu, write_sockets, write_zone


@pytest.fixture
def two_cpus():
    if not os.sched_getaffinity(0) >= {0, 1}:
        pytest.skip("this needs CPUs 0 and 1")
    try:
        Event(1, 0, pid=-1, cpu=0).close()
    except OSError as error:
        pytest.skip(f"events for a whole CPU are refused here: {error}")


def test_each_socket_is_opened_once_and_scaled_by_its_file(sysfs, two_cpus, poll, watts):
    write_sockets(sysfs, [1, 0])
    write_power_pmu(sysfs, "0-1", pkg=40, cores=25, gpu=2, ram=5, psys=120)
    meter = open_perf_power(str(sysfs), amd=False)
    rows, warnings = poll(meter, lambda: time.sleep(0.5))
    found = {
        (c.domain, c.socket, c.in_total): w
        for c, w in zip(meter.channels, watts(rows), strict=True)
    }
    each = {("package", True): 40, ("cores", False): 25, ("uncore", False): 2, ("dram", True): 5}
    expected = {(d, socket, total): w for (d, total), w in each.items() for socket in (0, 1)}
    assert found == pytest.approx(expected | {("psys", None, False): 120}, rel=0.1)
    assert (len(meter.channels), warnings) == (9, [])


@pytest.mark.parametrize(("amd", "packages"), [(True, 1), (False, 2)])
def test_dies_are_distinct_on_intel_only(sysfs, two_cpus, amd, packages):
    write_sockets(sysfs, [0, 0])
    write_power_pmu(sysfs, "0,1", pkg=40)
    assert len(open_perf_power(str(sysfs), amd).channels) == packages


def test_the_per_core_pmu_alone_is_no_meter(sysfs, refusal):
    write_power_pmu(sysfs, "0", core=3)
    folder = sysfs / "bus/event_source/devices/power"
    folder.rename(folder.with_name("power_core"))
    assert refusal(open_perf_power, sysfs).code == "absent"


def test_a_missing_scale_is_not_guessed(sysfs, refusal):
    write_power_pmu(sysfs, "0", pkg=40)
    (sysfs / "bus/event_source/devices/power/events/energy-pkg.scale").unlink()
    assert refusal(open_perf_power, sysfs).code == "broken"


def test_a_refusal_names_the_remedy(sysfs, built):
    write_power_pmu(sysfs, "0", pkg=40)
    launcher = built("refuses_perf.c", compiler="gcc")
    result = sh(launcher, "greencc", "calibrate", "--meter", "perf", status=2)
    assert "in a container" in result.stderr


def test_a_refusal_prefers_the_meter_that_needs_less(sysfs, built):
    write_power_pmu(sysfs, "0", pkg=40)
    write_zone(sysfs, "0", "package-0")
    launcher = built("refuses_perf.c", compiler="gcc")
    result = sh(launcher, "greencc", "calibrate", "--meter", "perf", status=2)
    assert "use the powercap meter" in result.stderr
