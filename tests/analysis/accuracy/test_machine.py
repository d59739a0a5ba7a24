"""`greencc validate` against simulated meters. tests/tracers/pt/test_accuracy.py has Intel PT."""

import json
import platform
import shutil
import sys
from pathlib import Path

import pytest
from msgspec import structs

from greencc.analysis.accuracy import checks
from greencc.analysis.accuracy.machine import counted_command
from greencc.analysis.accuracy.references import find_reference
from greencc.attribute.attribution import attribute
from greencc.base.errors import GreenccError
from greencc.core.counting import Event
from greencc.measure.series import measure_once
from greencc.meters.pmu import open_task_event
from greencc.models.calibration import Calibration, CpuWatts, store_calibration
from greencc.models.events import EventModel
from greencc.models.microarchitecture import detect_cpu
from greencc.record.recorder import record
from greencc.tracers.request import Request
from tests.support.commands import PROGRAMS, ROOT, SAMPLES, sh
from tests.support.sysfs import write_files, write_power_pmu

# The truth, from drawing_kernels.c: four kernels draw 10, 40, 30 and 20 W for 50 ms a turn.
TRUE_SHARES = {"xorshift": 0.1, "matmul": 0.4, "gcd": 0.3, "chase": 0.2}
TRUE_WATTS, TURNS = 25, 4
TRUE_JOULES = TRUE_WATTS * len(TRUE_SHARES) * 0.05 * TURNS
# What docs/guides/accuracy.md promises, for the total and for each share.
LIMIT = 0.02

# The host's other processes draw nothing from the simulated package. If greencc saw their CPU
# time, it would rightly give them a part of the energy.
HIDES_THE_HOSTS_LOAD = """
import sys

def refuse(event, arguments):
    if event == "open" and str(arguments[0]) == "/proc/stat":
        raise FileNotFoundError

sys.addaudithook(refuse)
"""


@pytest.fixture
def validate(rapl, tmp_path, monkeypatch):
    """Runs the command from an install whose kernels draw known energy from a simulated package."""
    for name in ("greencc", "pass_plugin"):
        Path(name).symlink_to(ROOT / name)
    Path("sitecustomize.py").write_text(HIDES_THE_HOSTS_LOAD)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("GREENCC_CONFIG", str(tmp_path / "config"))

    def write_sample(name, preamble, source):
        Path("samples", name).mkdir(parents=True)
        Path("samples", name, f"{name}.c").write_text(f'{preamble}\n#include "{source}"\n')

    def run(runs, status, model_watts=TRUE_WATTS, reference_gain=1, gcd_watts_alone=30):
        kernels = f"#define GCD_WATTS_ALONE {gcd_watts_alone}"
        write_sample("kernels", kernels, PROGRAMS / "drawing_kernels.c")
        gain = f"#define greencc_energy(domain) ({reference_gain} * greencc_energy(domain))"
        write_sample("metered", f"#include <greencc.h>\n{gain}", SAMPLES / "metered/metered.c")
        cpu, watts = detect_cpu(), CpuWatts(model_watts, 0.9 * model_watts, 1.1 * model_watts)
        # This needs no PMU. Its range is wide, since task-clock counts what a hypervisor steals.
        events = EventModel("clock", {"task-clock": model_watts}, low_factor=0.5, high_factor=1.1)
        store_calibration(cpu, Calibration(cpu.name, None, cpu_watts=watts, events=events))
        options = ["--runs", runs, "--scale", TURNS / 20, "--idle", "12", "--format", "json"]
        result = sh(sys.executable, "-m", "greencc", "validate", *options, status=None)
        assert result.returncode == status, result.stdout + result.stderr
        document = json.loads(result.stdout)
        return document, {check["name"]: check for check in document["checks"]}

    return run


def shares(check, kind):
    return {row["name"]: row[f"{kind}_share"] for row in check["figures"]["functions"]}


def where_events_count(verdict):
    try:
        open_task_event("task-clock").close()
    except OSError:
        return "not judged"
    return verdict


def assert_passes(check, rows):
    """Noise may widen an interval past the limit, but the estimate itself must be within it."""
    assert check["figures"]["limit"] == LIMIT
    assert max(abs(row["error"]) for row in rows) <= LIMIT
    certain = all(abs(row["error"]) + row["margin"] <= LIMIT for row in rows)
    assert check["verdict"] == ("pass" if certain else "unsure")


@pytest.fixture
def power_pmu(tmp_path, monkeypatch):
    """Makes a `power` PMU of a constant wattage, which the real perf can read."""
    if not shutil.which("perf"):
        pytest.skip("perf is not installed")
    try:
        Event(1, 0, pid=-1, cpu=0).close()
    except OSError as error:
        pytest.skip(f"events for a whole CPU are refused here: {error}")
    monkeypatch.setenv("GREENCC_SYSFS", str(tmp_path / "sys"))

    def make(**watts):
        write_power_pmu(tmp_path / "sys", "0", **watts)
        write_files(tmp_path / "sys/bus/event_source/devices/power/format", event="config:0-7")
        write_files(tmp_path / "sys/devices/system/cpu", online="0")

    return make


def total_beside_reference(domains, folder):
    reference = find_reference(domains, folder, [])
    profile = measure_once(
        Request(tracer="count", idle_watts=0), [*reference.launcher, "sleep", "1"]
    )
    return checks.check_total("total", reference.name, [(profile.runs[0].totals, reference.take())])


@pytest.mark.alone
def test_a_sound_machine_is_within_every_limit_of_the_truth(validate):
    document, found = validate(runs=4, status=0)
    assert (document["meter"], document["verdict"]) == ("powercap", "incomplete")
    for name in ("traced shares", "traced counts"):
        assert found[name]["summary"] == "Not run, because this machine has no Intel PT."

    total = found["total"]
    assert_passes(total, [total["figures"]])
    assert total["figures"]["reference"] == "greencc.h"
    assert any("checked against greencc.h" in warning for warning in document["warnings"])

    sampled = found["sampled shares"]
    assert_passes(sampled, sampled["figures"]["functions"])
    for kind in ("apportioned", "alone"):
        assert shares(sampled, kind) == pytest.approx(TRUE_SHARES, abs=LIMIT)
    assert shares(sampled, "time") == pytest.approx(dict.fromkeys(TRUE_SHARES, 0.25), abs=LIMIT)

    model = found["CPU-time model"]
    assert model["verdict"] == "pass"
    assert model["figures"]["measured_joules"] == pytest.approx(TRUE_JOULES, rel=LIMIT)
    assert model["figures"]["joules"] == pytest.approx(TRUE_JOULES, rel=LIMIT)
    assert found["counter model"]["verdict"] == where_events_count("pass")


@pytest.mark.alone
def test_each_planted_error_fails_its_check_by_its_true_size(validate):
    """One run has no interval, so noise cannot excuse an error."""
    planted = {"reference_gain": 1.06, "gcd_watts_alone": 40, "model_watts": 3 * TRUE_WATTS}
    document, found = validate(runs=1, status=1, **planted)
    assert document["verdict"] == "fail"
    total, sampled, model = (found[name] for name in ("total", "sampled shares", "CPU-time model"))
    assert [check["verdict"] for check in (total, sampled, model)] == ["fail"] * 3
    assert found["counter model"]["verdict"] == where_events_count("fail")

    assert total["figures"]["error"] == pytest.approx(1 / 1.06 - 1, abs=LIMIT)
    assert shares(sampled, "apportioned") == pytest.approx(TRUE_SHARES, abs=LIMIT)
    assert shares(sampled, "alone")["gcd"] == pytest.approx(40 / 110, abs=LIMIT)
    assert model["figures"]["joules"] == pytest.approx(3 * TRUE_JOULES, rel=LIMIT)


@pytest.mark.alone
def test_perf_stat_agrees_on_package_and_dram(power_pmu, tmp_path):
    power_pmu(pkg=40, ram=5, cores=25)
    check = total_beside_reference(["package", "dram"], tmp_path)
    assert check.figures["reference"] == "perf stat"
    assert check.figures["reference_joules"] >= 45
    assert check.verdict == "pass", check.summary


@pytest.mark.alone
def test_a_meter_that_perf_stat_contradicts_fails(rapl, power_pmu, tmp_path):
    power_pmu(pkg=24)
    check = total_beside_reference(["package"], tmp_path)
    assert check.verdict == "fail"
    assert check.figures["error"] == pytest.approx(-0.5, abs=0.05)


def test_a_faultless_tracer_would_pass_on_the_kernels(tmp_path):
    """Here callgrind gives the counts that Intel PT should."""
    if platform.machine() != "x86_64" or not shutil.which("valgrind"):
        pytest.skip("this needs x86-64 and valgrind")
    command = counted_command(tmp_path)
    with record(Request(command, tracer="valgrind", discard_output=True)) as recording:
        profile, truth = attribute(recording), recording.instruction_counts[command[0]].counts
    (run,) = profile.runs
    run.blocks = [structs.replace(block, traced=truth.get(block.address)) for block in run.blocks]
    check = checks.check_counts("counts", profile)
    assert check.verdict == "pass"
    assert check.figures["blocks"] > 100


def test_a_total_with_no_second_reader_names_what_failed(tmp_path):
    with pytest.raises(GreenccError, match="the machine domain"):
        find_reference(["machine"], tmp_path, [])
    with pytest.raises(GreenccError, match=r"greencc\.h can read no meter.*, and perf"):
        find_reference(["package"], tmp_path, [])


def test_a_machine_with_nothing_to_check_gets_one_line_and_no_verdict():
    result = sh("greencc", "validate", status=2)
    assert not result.stdout
    (line,) = result.stderr.splitlines()
    assert "no energy meter works here" in line
