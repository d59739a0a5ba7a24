"""Sockets, domains, slow meters and the counter model, on recordings written by formula."""

import io

import numpy as np
import pytest

from greencc.attribute.attribution import attribute
from greencc.core.events import KERNEL, UNMAPPED
from greencc.meters.event_energy import THREAD_ENERGY
from greencc.meters.meter import Channel
from greencc.models.events import EventModel
from greencc.profile.combine import as_repeats
from greencc.profile.store import read_profile, write_profile
from greencc.record import recording as r
from greencc.reports.view import view
from greencc.tracers.request import Tracing
from tests.support.commands import assert_adds_up, function, report, sh

MS = 1_000_000
# Thread 1 runs in the kernel on socket 0, and thread 2 in unknown code on socket 1, for 1 s.
WATTS = {  # idle, and above it
    Channel("package", 0, True): (20, 10),
    Channel("package", 1, True): (25, 30),
    Channel("dram", 0, True): (2, 6),
    Channel("dram", 1, True): (2, 2),
    Channel("gpu", 0, False): (0, 100),
}


@pytest.fixture
def stored(tmp_path):
    def store(watts=WATTS, period_ms=1, **more):
        samples = np.zeros(2000, r.SAMPLE)
        samples["time_ns"] = np.arange(2000) // 2 * MS + MS // 2
        samples["cpu"] = np.arange(2000) % 2
        samples["weight_ns"], samples["region"], samples["stack"] = MS, -1, -1
        samples["pid"], samples["tid"] = 1, samples["cpu"] + 1
        samples["file"] = np.where(samples["cpu"], UNMAPPED, KERNEL)
        checkpoints = np.zeros(11, r.checkpoint_type(2))
        checkpoints["time_ns"], checkpoints["measuring"] = np.arange(11) * 100 * MS, 1
        checkpoints["machine_ns"] = checkpoints["time_ns"][:, None]
        rows = np.zeros(1000 // period_ms + 1, r.reading_type(watts))
        rows["time_ns"] = np.arange(len(rows)) * period_ms * MS
        rows["energy_uj"] = rows["time_ns"][:, None] // 1000 * [sum(w) for w in watts.values()]
        idle = r.Idle(49, 0, "test", tuple(idle for idle, _ in watts.values()))
        meter = r.Readings("test", list(watts), io.BytesIO(rows.tobytes()), idle, period_ms * MS)
        spool, ending = io.BytesIO(samples.tobytes()), r.Ending(0, 1, 1)
        recording = r.Recording(
            ["x"],
            0,
            ending,
            checkpoints,
            spool,
            meter,
            tracer=Tracing.SAMPLE,
            sampler="test",
            **more,
        )
        recording.sockets = {0: 0, 1: 1}
        write_profile(attribute(recording), tmp_path / "profile.greencc")

    return store


def joules(*options):
    document = report("profile.greencc", *options)
    assert_adds_up(document)
    threads = {row["tid"]: row["joules"] for row in document["threads"]}
    functions = [function(document, name)["joules"] for name in ("[kernel]", "[unknown]")]
    assert [threads[1], threads[2]] == pytest.approx(functions)
    return [*functions, document["energy"]["idle_joules"]]


def test_a_thread_draws_on_its_own_socket_in_each_domain(stored):
    stored()
    assert joules() == pytest.approx([16, 32, 49])
    assert joules("--domain", "package") == pytest.approx([10, 30, 45])
    assert joules("--domain", "DRAM") == pytest.approx([6, 2, 4])
    assert report()["apart_joules"] == pytest.approx({"gpu": 100})
    for domain, said in (("gpu", "never given to code"), ("cores", "package, dram")):
        result = sh("greencc", "report", "profile.greencc", "--domain", domain, status=2)
        assert said in result.stderr


def test_a_slow_meter_is_split_by_cpu_time(stored):
    stored({Channel("machine", None, True): (49, 48)}, period_ms=500)
    assert joules() == pytest.approx([24, 24, 49])
    assert "totals only" in report()["warnings"][0]


def test_a_gpu_that_was_left_out_of_a_repeat_does_not_count_as_nothing_there(stored, tmp_path):
    stored()
    whole, without = (read_profile(tmp_path / "profile.greencc") for _ in range(2))
    without.runs[0].power = [span for span in without.runs[0].power if span.domain != "gpu"]
    assert view(as_repeats([whole, without])).apart() == pytest.approx({"gpu": 100})


def test_the_counter_model_pays_each_thread_and_a_lone_gpu_stays_apart(stored):
    used = np.zeros(20, THREAD_ENERGY)
    used["time_ns"] = (np.arange(20) // 2 + 1) * 100 * MS - 1
    used["tid"], used["joules"] = np.arange(20) % 2 + 1, np.tile([0.3, 0.9], 10)
    model = EventModel("test", {"cycles": 1}, 0.5, 2)
    energy = r.ThreadEnergy(io.BytesIO(used.tobytes()), model, fitted=True)
    stored({Channel("gpu", 0, False): (0, 100)}, thread_energy=energy)
    assert joules() == pytest.approx([3, 9, 0])
    document = report()
    assert (document["basis"], document["apart_joules"]) == (
        "modelled",
        pytest.approx({"gpu": 100}),
    )
    assert document["energy"]["high_joules"] == pytest.approx(24)
