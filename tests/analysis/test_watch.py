import json
import subprocess
from types import SimpleNamespace

import pytest

from greencc.analysis.watch import pricing
from greencc.analysis.watch.pricing import ByCpuTime
from greencc.analysis.watch.threads import Threads, Use
from greencc.meters.choice import choose_meter
from greencc.models.cpu_time import cpu_time_model
from greencc.models.microarchitecture import detect_cpu
from greencc.models.tenancy import Tenancy
from greencc.record.recording import Idle
from tests.support.commands import sh
from tests.support.sysfs import wavering, write_hwmon, write_sockets


@pytest.fixture
def busy(built):
    program = built("meters/unequal_threads.c", "-pthread", compiler="gcc")
    with subprocess.Popen([program, "long"]) as process:
        yield process.pid
        process.kill()


def watch(pid, *options):
    result = sh("greencc", "watch", pid, "-n", 2, "--interval", 0.3, "--format", "json", *options)
    first, last = map(json.loads, result.stdout.splitlines())
    assert last["joules"] >= first["joules"]
    return last


def test_without_a_meter_threads_are_modelled(busy):
    frame = watch(busy, "--meter", "model:shared")
    worker, main = frame["threads"]
    assert (frame["basis"], worker["name"], main["tid"]) == ("modelled", "computes", busy)
    assert worker["watts"] == pytest.approx(
        worker["cpus"] * cpu_time_model(detect_cpu(), Tenancy.SHARED).watts
    )
    assert (worker["watts"] > 0, main["watts"]) == (True, 0)


def test_threads_that_must_have_overlapped_share_the_step():
    model, pricing = cpu_time_model(detect_cpu(), Tenancy.DEDICATED), ByCpuTime(Tenancy.DEDICATED)
    uses = [SimpleNamespace(seconds=seconds) for seconds in (1, 0.5)]
    each = model.slope_watts + model.step_watts / 1.5
    assert pricing.joules(uses, 1, []) == pytest.approx([each, each / 2])
    assert pricing.joules(uses, 10, []) == pytest.approx([model.watts, model.watts / 2])


def test_a_counter_model_reads_each_thread(busy, software_model):
    frame = watch(busy, "--meter", software_model)
    worker, main = frame["threads"]
    assert (frame["meter"], worker["watts"] > 0, main["watts"]) == ("events", True, 0)


def test_a_meter_is_shown_with_what_was_taken_off(busy, sysfs):
    sensor = write_hwmon(sysfs, 0, "fam15h_power", power1_input=30_000_000) / "power1_input"
    with wavering(sensor, 30_000_000):
        shown = sh("greencc", "watch", busy, "-n", 1, "--interval", 0.2, "--idle", 10).stdout
    for part in ("Measured by fam15h_power", "less 10.0 W idle", "package", "computes"):
        assert part in shown


def test_a_thread_draws_on_its_own_socket_and_shares_it_with_others(sysfs, monkeypatch):
    write_sockets(sysfs, [0, 1])
    for number in (0, 1):
        write_hwmon(sysfs, number, "fam15h_power", power1_input=30_000_000)
    busy_ns = iter([{0: 0, 1: 0}, {0: 10**9, 1: 2 * 10**9}])
    monkeypatch.setattr(pricing, "busy_ns_by_socket", lambda _: next(busy_ns))
    idle = Idle(25, 0, "a test", (10, 15))
    by_meter = pricing.ByMeter(choose_meter("fam15h_power", []), idle, {0: 0, 1: 1})
    uses = [Use(1, 1, "alone", 0, 1.0), Use(1, 2, "with another process", 1, 0.5)]
    assert by_meter.joules(uses, 1.0, [18, 55]) == [8, 10]


def test_children_that_end_between_two_looks_are_not_lost():
    script = "read x; timeout 20 sh -c 'ulimit -t 1; while :; do :; done'; echo; read x"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(["sh", "-c", script], bufsize=0, **pipes) as process:
        threads = Threads(process.pid)
        process.stdin.write(b"\n")
        process.stdout.readline()
        ended = threads.step()[-1]
    assert (ended.name, ended.seconds > 0.5, threads.step()) == ("[ended threads]", True, [])


def test_it_ends_with_the_process_and_refuses_one_that_is_gone():
    with subprocess.Popen(["sleep", "60"]) as process:
        command = ["greencc", "watch", str(process.pid), "--interval", "0.1"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as watcher:
            assert watcher.stdout.readline().startswith(f"Process {process.pid}")
            process.kill()
            watcher.communicate()
    assert watcher.returncode == 0
    assert "there is no process" in sh(*command, status=2).stderr
