"""`greencc validate` against simulated meters. tests/tracers/pt/test_accuracy.py has Intel PT."""

import json
import platform
import shutil
from statistics import fmean

import pytest

from greencc.analysis.accuracy import checks
from greencc.analysis.accuracy.machine import KERNELS, counted_command
from greencc.analysis.accuracy.references import find_reference
from greencc.analysis.dataset import workloads
from greencc.analysis.dataset.workloads import run_quietly
from greencc.attribute.attribution import attribute
from greencc.base.errors import GreenccError
from greencc.commands import dispatch
from greencc.core.counting import Event
from greencc.record.recorder import record
from greencc.record.request import Request
from tests.support.commands import PROGRAMS, SAMPLES, sh
from tests.support.sysfs import write_files, write_power_pmu


@pytest.fixture
def drawing_kernels(rapl, tmp_path, monkeypatch):
    """matmul draws 18 W of the simulated package, and the other kernels 6 W."""
    shutil.copytree(SAMPLES / "metered", tmp_path / "samples/metered")
    (tmp_path / "samples/kernels").mkdir()
    source = f'#include "{PROGRAMS / "drawing_kernels.c"}"\n'
    (tmp_path / "samples/kernels/kernels.c").write_text(source)
    monkeypatch.setattr(workloads, "shipped", lambda name: tmp_path / name)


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
    profile = run_quietly(
        Request(tracer="count", idle_watts=0), [*reference.launcher, "sleep", "1"]
    )
    return checks.check_total("total", reference.name, [(profile.runs[0].totals, reference.take())])


@pytest.mark.alone
def test_one_command_finds_the_power_of_each_function(drawing_kernels, capfd):
    options = ["--runs", "1", "--scale", "0.3", "--idle", "12", "--format", "json"]
    status = dispatch(["validate", *options], ["validate"])
    document = json.loads(capfd.readouterr().out)
    found = {check["name"]: check for check in document["checks"]}
    assert document["meter"] == "powercap"
    assert status == (document["verdict"] == "fail")
    assert document["verdict"] != "pass"
    for name in ("traced shares", "traced counts"):
        assert found[name]["summary"] == "Not run, because this machine has no Intel PT."

    assert found["total"]["figures"]["reference"] == "greencc.h"
    assert abs(found["total"]["figures"]["error"]) < 0.05
    assert any("checked against greencc.h" in warning for warning in document["warnings"])

    rows = {row["name"]: row for row in found["sampled shares"]["figures"]["functions"]}
    assert list(rows) == list(KERNELS)
    for key in ("alone_share", "apportioned_share"):
        # A split by time would give 1. chase is left out, since its time depends on the neighbours.
        matmul, *others = (
            rows[n][key] / rows[n]["time_share"] for n in ("matmul", "xorshift", "gcd")
        )
        assert matmul / fmean(others) == pytest.approx(18 / 6, rel=0.4)
    model = found["CPU-time model"]["figures"]
    assert model["low_joules"] < model["joules"] < model["high_joules"]


@pytest.mark.alone
def test_perf_stat_agrees_on_package_and_dram(power_pmu, tmp_path):
    power_pmu(pkg=40, ram=5, cores=25)
    check = total_beside_reference(["package", "dram"], tmp_path)
    assert check.figures["reference"] == "perf stat"
    assert check.figures["reference_joules"] >= 45
    assert abs(check.figures["error"]) < 0.05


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
    for block in profile.runs[0].blocks:
        block.traced = truth.get(block.address)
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
