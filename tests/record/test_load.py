"""The machine's CPU time, from a /proc/stat that is written as the kernel writes it."""

import io
import time

import numpy as np
import pytest

from greencc.attribute.cpu_time import CpuTime
from greencc.attribute.metered import book_metered
from greencc.base.processes import TICK_NS
from greencc.meters.meter import Channel
from greencc.record import load
from greencc.record import recording as r

CPUS, MS = 128, 1_000_000
SOCKETS = {cpu: cpu % 2 for cpu in range(CPUS)}


@pytest.fixture
def busy_ns(monkeypatch):
    """Gives each socket's busy time, from the time and each CPU's idle nanoseconds."""
    monkeypatch.setattr(load, "_STAT_PATH", "stat")

    def read(now_ns, idle_ns):
        lines = [("cpu ", sum(idle_ns)), *((f"cpu{n}", ns) for n, ns in enumerate(idle_ns))]
        with open("stat", "w") as file:
            for name, ns in lines:
                user_ns = now_ns * (CPUS if name == "cpu " else 1) + 10**12 - ns
                print(name, user_ns // TICK_NS, 0, 0, ns // TICK_NS, *[0] * 6, file=file)
        with monkeypatch.context() as patch:
            patch.setattr(time, "monotonic_ns", lambda: now_ns)
            busy = load.busy_ns_by_socket(SOCKETS)
        return [busy[0], busy[1]]

    return read


def test_greenccs_own_time_stays_in_the_machines(busy_ns):
    before = busy_ns(0, [0] * CPUS)
    sum(range(100_000))
    assert busy_ns(0, [0] * CPUS) == before


@pytest.mark.parametrize("recorder_cpus", [0, 0.25])
def test_others_are_good_to_two_ticks_however_many_cpus_there_are(busy_ns, recorder_cpus):
    """For 0.2 s the program keeps CPU 0 busy, and greencc a part of CPU 2. They draw 10 W each."""
    times_ns, used = np.array([0, 103, 207]) * MS, np.zeros(CPUS)
    used[[0, 2]] = 1, recorder_cpus
    channels = [Channel("package", socket, True) for socket in (0, 1)]
    rows = np.zeros(3, r.reading_type(channels))
    rows["time_ns"], rows["energy_uj"][:, 0] = times_ns, times_ns * used.sum() / 100
    samples = np.zeros(207, r.SAMPLE)
    samples["time_ns"], samples["weight_ns"] = np.arange(207) * MS + MS // 2, MS
    for seed in range(10):
        idle_ns = np.random.default_rng(seed).integers(TICK_NS, size=CPUS)
        checkpoints = np.zeros(3, r.checkpoint_type(2))
        checkpoints["time_ns"] = checkpoints["program_ns"] = times_ns
        checkpoints["measuring"] = 1
        checkpoints["machine_ns"] = [
            busy_ns(int(now), (idle_ns + now * (1 - used)).astype(int).tolist()) for now in times_ns
        ]
        meter = r.Readings("test", channels, io.BytesIO(rows.tobytes()), r.Idle(0, 0, "test"))
        ending, spool = r.Ending(0, 0.207, 0), io.BytesIO(samples.tobytes())
        run = r.Recording([], 0, ending, checkpoints, spool, meter, sockets=SOCKETS, sampler="test")
        booking = book_metered(run, CpuTime(run), meter).bookings["total"]
        assert booking.other_joules == pytest.approx(2.07 * recorder_cpus, abs=20 * TICK_NS / 1e9)
