import json
import sys
from pathlib import Path

import pytest

from tests.support.commands import profile, sh
from tests.support.sysfs import write_files, write_hwmon

# In a process of its own, since the loader reads LD_LIBRARY_PATH only once.
POLL = """
import json, tempfile, time
from greencc.meters.choice import choose_meter
from greencc.meters.meter import read_rows
warnings, channels = [], []
if meter := choose_meter("auto", warnings):
    with tempfile.TemporaryFile() as spool:
        with meter.polling(spool, []):
            time.sleep(0.5)
        first, *_, last = read_rows(spool, meter)
    assert not first[1:].any()
    watts = last[1:] * 1e3 / (last[0] - first[0])
    channels = [[c.domain, c.socket, c.in_total, w] for c, w in zip(meter.channels, watts)]
print(json.dumps([channels, warnings]))
"""


@pytest.fixture
def with_gpus(built, sysfs, tmp_path, monkeypatch):
    library = built("meters/fake_nvml.c", "-shared", "-fPIC", compiler="gcc")
    (tmp_path / "libnvidia-ml.so.1").symlink_to(library)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))

    def poll(devices):
        monkeypatch.setenv("FAKE_NVML", devices)
        return json.loads(sh(sys.executable, "-c", POLL).stdout)

    return poll


def about(watts):
    return pytest.approx(watts, rel=0.1)


def test_each_device_is_probed_for_energy_and_then_power(with_gpus):
    channels, warnings = with_gpus("enlp")
    assert channels == [["gpu", 0, False, about(200)], ["gpu", 3, False, about(50)]]
    assert warnings == []


def test_gpus_stand_apart_from_the_cpu_total(with_gpus, sysfs):
    write_hwmon(sysfs, 0, "fam15h_power", power1_input=30_000_000)
    assert with_gpus("e")[0] == [["package", 0, True, about(30)], ["gpu", 0, False, about(200)]]


def test_a_sleeping_gpu_is_left_asleep_until_the_program_wakes_it(with_gpus, sysfs, monkeypatch):
    monkeypatch.setenv("FAKE_NVML", "e")
    power = sysfs / "bus/pci/drivers/nvidia/0000:01:00.0/power"
    write_files(power, runtime_status="suspended")
    options = ["--tracer", "none"]
    document = profile("sleep", "0.5", options=options)
    assert (document["apart_joules"], document["warnings"]) == ({}, [])
    sh("greencc", "doctor")
    assert not Path("nvml-started").exists()

    wake = f"echo active > {power}/runtime_status; until [ -e nvml-started ]; do sleep .1; done"
    for device, watts in (("e", 200), ("p", 50)):
        monkeypatch.setenv("FAKE_NVML", device)
        write_files(power, runtime_status="suspended")
        document = profile("sh", "-c", f"sleep .2; {wake}; sleep .5", options=options)
        assert watts * 0.4 < document["apart_joules"]["gpu"] < watts * document["wall_seconds"]
        Path("nvml-started").unlink()


def test_a_missing_driver_is_quiet_and_a_refusal_is_not(with_gpus):
    assert with_gpus("9") == [[], []]
    channels, (warning,) = with_gpus("4")
    assert (channels, "/dev/nvidia" in warning) == ([], True)
