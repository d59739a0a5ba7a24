import json
import struct
import subprocess
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from greencc.base.errors import GreenccError
from greencc.meters import event_energy, pmu
from greencc.meters.event_energy import THREAD_ENERGY, choose_event_model, open_event_energy
from greencc.meters.pmu import scaled_count
from greencc.models.calibration import Calibration, store_calibration
from greencc.models.events import EventModel, event_code, read_event_model
from greencc.models.microarchitecture import Cpu, detect_cpu
from tests.support.sysfs import write_files


def follow(meter, command):
    with closing(open_event_energy(meter, [])) as energy:
        taken = b""
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            while process.poll() is None:
                time.sleep(0.05)
                taken += energy.take(last=False)
            output = process.stdout.read()
        return np.frombuffer(taken + energy.take(last=True), THREAD_ENERGY), process.pid, output


@pytest.mark.alone  # the task clock runs on while a hypervisor has the CPU
@pytest.mark.parametrize("privileged", [True, False])
def test_each_thread_gets_the_weighted_sum_of_its_own_events(
    software_model, built, monkeypatch, privileged
):
    if not privileged:
        monkeypatch.setattr(pmu, "Event", partial(pmu.Event, kernel=False))
    program = built("meters/unequal_threads.c", "-pthread", compiler="gcc")
    rows, pid, output = follow(software_model, [program])
    assert set(rows["pid"]) == {pid}
    assert (np.diff(rows["time_ns"]) >= 0).all()
    assert len(output.splitlines()) == 2
    for tid, seconds, faults in map(str.split, output.splitlines()):
        expected = 7 * float(seconds) + 1e-4 * int(faults)
        assert rows["joules"][rows["tid"] == int(tid)].sum() == pytest.approx(expected, rel=0.1)


def test_a_program_too_short_to_overflow_a_counter_still_has_energy(software_model):
    rows, pid, _ = follow(software_model, ["true"])
    assert (set(rows["tid"]), rows["joules"].sum() > 0) == ({pid}, True)


@pytest.mark.parametrize("beats_cpu_time", [True, None, False])
def test_auto_takes_only_calibrated_weights_that_cpu_time_did_not_beat(
    sysfs, tmp_path, monkeypatch, beats_cpu_time
):
    monkeypatch.setenv("GREENCC_CONFIG", str(tmp_path))
    own = EventModel("own", {"cycles": 1}, 0.9, 1.1, beats_cpu_time=beats_cpu_time)
    path = store_calibration(cpu := detect_cpu(), Calibration(cpu.name, None, events=own))
    assert choose_event_model("auto", []) is None
    write_files(sysfs / "bus/event_source/devices/cpu", type=4)
    assert choose_event_model("auto", []) == (None if beats_cpu_time is False else (own, True))
    assert choose_event_model("events", []) == (own, True)
    for name in ("model", "model:shared", "model:dedicated"):
        assert choose_event_model(name, []) is None
    path.unlink()
    assert choose_event_model("auto", []) is None


INTEL = "vendor_id: GenuineIntel\ncpu family: 6\nmodel: 151"
ZEN_3 = "vendor_id: AuthenticAMD\ncpu family: 25\nmodel: 1"
BULLDOZER = "vendor_id: AuthenticAMD\ncpu family: 21\nmodel: 2"
NEOVERSE = "CPU implementer: 0x41\nCPU part: 0xd0c"


@pytest.mark.parametrize(
    ("cpuinfo", "miss", "code"),
    [
        (INTEL, (0, 3), "events-worse"),
        (ZEN_3, (4, 0x43 | (0x08 | 0x40) << 8), "events-worse"),  # fills from near and far DRAM
        (NEOVERSE, (3, 2 | 1 << 16), "events-other-isa"),  # the last level's read misses
    ],
    ids=["intel", "amd", "arm"],
)
def test_the_shipped_weight_of_a_miss_goes_to_the_last_level(monkeypatch, cpuinfo, miss, code):
    monkeypatch.setattr(event_energy, "detect_cpu", lambda: detect_cpu(cpuinfo))
    model, fitted = choose_event_model("events:haswell", warnings := [])
    assert (model.name, fitted, [w.code for w in warnings]) == ("Haswell server", False, [code])
    stored = read_event_model("haswell").nanojoules
    assert {event_code(name): weight for name, weight in model.nanojoules.items()} == {
        (0, 0): stored["cycles"],
        (0, 1): stored["instructions"],
        miss: stored["cache-misses"],
    }


@pytest.mark.parametrize(("vendor", "cpuinfo"), [("intel", BULLDOZER), ("arm", INTEL)])
def test_weights_are_refused_where_no_event_means_the_same(monkeypatch, vendor, cpuinfo):
    model = EventModel("theirs", {"cache-misses": 5}, 1, 1, vendor=vendor)
    Path("theirs.json").write_text(json.dumps(model.to_json()))
    monkeypatch.setattr(event_energy, "detect_cpu", lambda: detect_cpu(cpuinfo))
    with pytest.raises(GreenccError, match="no event here means what cache-misses did"):
        choose_event_model("events:theirs.json", [])


def test_arm_is_not_given_the_x86_weights_unnamed(monkeypatch):
    monkeypatch.setattr(event_energy, "detect_cpu", lambda: Cpu("any", None, arm=True))
    with pytest.raises(GreenccError, match="are for x86"):
        choose_event_model("events", [])


def test_events_that_cannot_be_counted_are_an_error_when_asked_for():
    with pytest.raises(GreenccError, match="time-stamp-counter is no event"):
        open_event_energy("events:pentium4", [])


def test_a_multiplexed_count_past_48_bits_is_scaled(monkeypatch):
    class RanAQuarterOfTheTime:
        def __init__(self, name, cpu, period):
            self.first, self.period = cpu == 0, period

        def read(self):
            return (2**50, 4000, 1000) if self.first else (0, 4000, 0)

        def drain(self):
            return struct.pack("qiiq", 1, 7, 8, self.period) if self.first else b""

    monkeypatch.setattr(event_energy, "open_task_event", RanAQuarterOfTheTime)
    energy = event_energy.EventEnergy(EventModel("any", {"cycles": 2}, 1, 1), fitted=False)
    overflow, rest = np.frombuffer(energy.take(last=True), THREAD_ENERGY).tolist()
    assert overflow == (1, 7, 8, pytest.approx(4 * 0.01))
    assert overflow[3] + rest[3] == pytest.approx(4 * 2**50 * 2e-9, rel=1e-12)
    assert scaled_count([RanAQuarterOfTheTime("cycles", 0, 0)]) == (2**52, 4)
