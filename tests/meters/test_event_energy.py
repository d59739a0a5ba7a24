import struct
import subprocess
import time
from contextlib import closing
from functools import partial

import numpy as np
import pytest

from greencc.base.errors import GreenccError
from greencc.meters import event_energy, pmu
from greencc.meters.event_energy import THREAD_ENERGY, choose_event_model, open_event_energy
from greencc.meters.pmu import scaled_count
from greencc.models.calibration import Calibration, store_calibration
from greencc.models.events import EventModel
from greencc.models.microarchitecture import detect_cpu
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


def test_auto_needs_a_pmu_and_prefers_calibrated_weights(sysfs, tmp_path, monkeypatch):
    assert open_event_energy("auto", []) is None
    write_files(sysfs / "bus/event_source/devices/cpu", type=4)
    model, fitted = choose_event_model("auto")
    assert (model.name, fitted, choose_event_model("model")) == ("Haswell server", False, None)
    monkeypatch.setenv("GREENCC_CONFIG", str(tmp_path))
    cpu, own = detect_cpu(), EventModel("own", {"cycles": 1}, 0.9, 1.1)
    store_calibration(cpu, Calibration(cpu.name, None, events=own))
    assert choose_event_model("auto") == (own, True)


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
    assert scaled_count(RanAQuarterOfTheTime("cycles", 0, 0)) == 2**52
