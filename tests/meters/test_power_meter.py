import time

import pytest

from greencc import GreenccError, PowerMeter
from tests.support.sysfs import set_value, ticking, wavering, write_hwmon, write_zone


def test_energy_by_socket_and_domain_through_a_wrap(sysfs):
    names = {"0": "package-0", "0:0": "dram", "0:1": "uncore", "1": "package-1"}
    zones = [write_zone(sysfs, number, name, range_uj=10**7) for number, name in names.items()]
    with ticking(*zones):
        meter = PowerMeter("powercap")
    for zone in zones:
        set_value(zone, 9_000_000)
    with meter:
        before = meter.energy()
        with meter.measure() as used:
            for zone, joules in zip(zones, (4, 0.5, 3, 2), strict=True):
                set_value(zone, int((9 + joules) % 10 * 1e6))
        assert meter.energy() - before == pytest.approx(6.5)
        set_value(zones[0], 8_000_000)
    assert (used.joules, used.energy(0), used.energy(1)) == (6.5, 4.5, 2)
    assert (used.energy(-1, "uncore"), used.watts) == (3, 6.5 / used.seconds)
    with pytest.raises(GreenccError, match="closed"):
        meter.energy()


def test_a_power_sensor_gives_joules_too_and_flags_what_it_lost(sysfs):
    device = write_hwmon(sysfs, 0, "fam15h_power", power1_input=30_000_000)
    meter = PowerMeter()
    with wavering(device / "power1_input", 30_000_000), meter.measure() as used:
        assert meter.power(0) == pytest.approx(30, rel=0.1)
        time.sleep(0.1)
    assert used.joules == pytest.approx(30 * used.seconds, rel=0.1)
    with pytest.raises(GreenccError, match=r"one of \(0, 'package'\)"):
        meter.power(1)
    set_value(device / "power1_input", "")
    meter.energy()
    with pytest.warns(RuntimeWarning, match="no reading"):
        meter.close()


def test_no_meter_is_an_error_and_never_zero(sysfs):
    write_zone(sysfs, "0", "package-0")
    with pytest.raises(GreenccError, match="does not advance"):
        PowerMeter("powercap")
    with pytest.raises(GreenccError, match="is a model"):
        PowerMeter("model")
