import time

import pytest

from greencc.meters.powercap import open_powercap
from tests.support.commands import UNPRIVILEGED, profile, sh
from tests.support.sysfs import set_value, ticking, write_zone


def channels(root, zones, amd=False):
    counters = [write_zone(root, number, name) for number, name in zones.items()]
    with ticking(*counters):
        return [(c.domain, c.socket, c.in_total) for c in open_powercap(str(root), amd).channels]


def test_a_laptop_with_psys_and_an_mmio_twin(tmp_path):
    zones = {"0": "package-0", "0:0": "core", "0:1": "uncore", "0:2": "dram", "1": "psys"}
    with ticking(write_zone(tmp_path, "0", "package-0", kind="intel-rapl-mmio")):
        assert channels(tmp_path, zones) == [
            ("package", 0, True),
            ("cores", 0, False),
            ("uncore", 0, False),
            ("dram", 0, True),
            ("psys", None, False),
        ]


@pytest.mark.parametrize("sockets", [2, 4])
def test_sockets_come_from_names_and_not_indexes(tmp_path, sockets):
    zones = {}
    for index in range(sockets):
        zones |= {f"{index}": f"package-{sockets - 1 - index}", f"{index}:0": "dram"}
    assert channels(tmp_path, zones) == [
        (domain, socket, True)
        for socket in reversed(range(sockets))
        for domain in ("package", "dram")
    ]


@pytest.mark.parametrize(
    ("amd", "expected"),
    [(True, ["package"]), (False, ["package", "cores", "package"])],
)
def test_dies_are_distinct_on_intel_only(tmp_path, amd, expected):
    zones = {"0": "package-0-die-0", "0:0": "core", "1": "package-0-die-1"}
    assert [domain for domain, _, _ in channels(tmp_path, zones, amd)] == expected


def test_a_frozen_dram_zone_is_left_out(tmp_path):
    write_zone(tmp_path, "0:0", "dram")
    assert channels(tmp_path, {"0": "package-0"}) == [("package", 0, True)]


def test_absent_dangling_and_frozen_are_told_apart(tmp_path, refusal):
    absent = refusal(open_powercap, tmp_path)
    assert (absent.code, "modprobe" in absent.remedy) == ("absent", True)
    write_zone(tmp_path, "0", "package-0", 5)
    assert "does not advance" in refusal(open_powercap, tmp_path).cause
    (tmp_path / "devices").rename(tmp_path / "hidden")
    assert "GREENCC_SYSFS" in refusal(open_powercap, tmp_path).remedy


def test_denied_names_the_remedy(tmp_path, monkeypatch):
    write_zone(tmp_path, "0", "package-0").chmod(0)
    monkeypatch.setenv("GREENCC_SYSFS", str(tmp_path))
    result = sh(*UNPRIVILEGED, "greencc", "run", "--meter", "powercap", "true", status=125)
    assert "only root may read" in result.stderr
    assert "`greencc doctor` shows how to let one group read it" in result.stderr


def test_a_frozen_meter_is_never_zero_joules(tmp_path, monkeypatch):
    write_zone(tmp_path, "0", "package-0", 5)
    monkeypatch.setenv("GREENCC_SYSFS", str(tmp_path))
    document = profile("true")
    assert (document["meter"], document["basis"]) == ("model", "modelled")
    assert "does not advance" in document["warnings"][0]
    energy = document["energy"]
    assert 0 < energy["low_joules"] < energy["total_joules"] < energy["high_joules"]


@pytest.mark.parametrize(
    ("values", "total_uj", "said"),
    [
        ([65_532_000_000, 65_532_600_000, 400_000], 600_000 + 10_987 + 400_000, None),
        ([30_000_000_000, 30_000_500_000, 7, 250_007], 750_000, "reset"),
        ([1_000_000, "", "", 3_000_000], 2_000_000, "could not be read"),
    ],
    ids=["wrap", "reset", "unreadable"],
)
def test_polling(tmp_path, poll, values, total_uj, said):
    counter = write_zone(tmp_path, "0", "package-0")
    with ticking(counter):
        meter = open_powercap(str(tmp_path))
    set_value(counter, values[0])

    def count():
        for value in values[1:]:
            set_value(counter, value)
            time.sleep(0.15)

    rows, warnings = poll(meter, count)
    assert rows[-1, 1:].tolist() == [total_uj]
    assert [said in warning for warning in warnings] == ([True] if said else [])


def test_a_counter_that_freezes_in_mid_run_is_flagged(tmp_path, poll):
    with ticking(write_zone(tmp_path, "0", "package-0")):
        meter = open_powercap(str(tmp_path))
    _, (warning,) = poll(meter, lambda: time.sleep(1.5))
    assert "stood still" in warning


@pytest.mark.parametrize(("range_uj", "warned"), [(50_000_000, True), (262_143_328_850, False)])
def test_a_pause_that_could_hide_a_wrap_is_flagged(tmp_path, range_uj, warned):
    counter = write_zone(tmp_path, "0", "package-0", "00000000", range_uj=range_uj)
    warnings = []
    with ticking(counter):
        meter = open_powercap(str(tmp_path))
    with meter.reading(warnings) as read:
        time.sleep(1.05)
        read()
    assert ("meter-wrap" in [warning.code for warning in warnings]) == warned
