"""The fitting script and the error benchmark, on made-up data whose answers are known."""

import csv
import json
import sys
from pathlib import Path

import pytest

from tests.support.commands import ROOT, sh


def write(path, rows):
    Path(path).parent.mkdir(exist_ok=True)
    with open(path, "w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def server(architecture, watts):
    loads = {f"{load}_AvgPower": 50 + watts * 20 * load / 100 for load in range(10, 101, 10)}
    return dict(Architecture=architecture, HW_CPUName="", ActiveIdle=50, CPUThreads=20, **loads)


def interval(cpus, watts, hz=2e9):
    return {
        "cpu_cycles": cpus * hz,
        "bpf_cpu_time_us": cpus * 1e3,
        "package_power": watts,
        "dram_power": 9,
    }


def program(config, cpus, watts):
    row = {
        "config": config,
        "lang": "C",
        "bench": cpus,
        "runtime_ms": 2000,
        "pkg_j": 2 * watts,
        "dram_j": 20,
    }
    return row | {"PERF_COUNT_SW_TASK_CLOCK": cpus * 2e9}


@pytest.fixture
def data_folder(tmp_path):
    """Haswell servers draw 4 W a CPU; the two RAPL machines draw 2 W and 12 W above idle."""
    write(
        "specpower/spec_data_cleaned_unmelted.csv",
        [server("haswell", 4), server("haswell", 4), server("", 90)],
    )
    write(
        "ccf/coefficients-aws-use.csv",
        [
            {"Architecture": name, "Min Watts": 1, "Max Watts": 1 + watts}
            for name, watts in (("Haswell", 2), ("Ice Lake", 1), ("Skylake", 4), ("Graviton2", 9))
        ],
    )
    idle, undercounted = [interval(0.5, 30)] * 10, [interval(2, 200, hz=9e9)] * 10
    busy = [interval(0.5 + cpus, 30 + 2 * cpus) for cpus in range(1, 21)]
    write("kepler-nx12/preprocess_abs_default_rapl_Basic.csv", idle + undercounted + busy)
    busy = [program("docker-default", cpus, 100 + 12 * cpus) for cpus in range(1, 21)]
    write("energy-languages/runs_summary.csv", [program("docker-min-freq", 1, 100), *busy])
    return tmp_path


def test_the_fit_recovers_known_watts_and_errors(data_folder):
    sh(
        sys.executable,
        "-m",
        "scripts.fit_cpu_time_model",
        data_folder,
        "-o",
        data_folder / "fit.json",
        cwd=ROOT,
    )
    values = json.loads(Path("fit.json").read_text())
    assert values["watts"] == {"Haswell": 4, "Ice Lake": 2, "Skylake": 8}
    assert values["generic_watts"] == 4
    assert values["range"]["fitted"] == [0.5, 3]
    low, high = values["range"]["borrowed"]
    assert low < 0.5 < 3 < high


def test_the_benchmark_takes_idle_off_before_comparing(data_folder):
    output = sh(sys.executable, "-m", "benchmarks.model_error", data_folder, cwd=ROOT).stdout
    kepler, languages = output.split("energy-languages")
    assert ", 2.0 W per busy CPU" in kepler
    assert ", 12.0 W per busy CPU" in languages


def test_missing_data_is_named(tmp_path):
    result = sh(sys.executable, "-m", "benchmarks.model_error", tmp_path, cwd=ROOT, status=1)
    assert "kepler-nx12" in result.stderr
    assert "Traceback" not in result.stderr
