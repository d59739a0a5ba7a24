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


def cores(cpus):
    watts = 20 + (cpus > 0) * 14 + 2 * cpus
    return {"cores_used": cpus, "rapl_energy": watts / 1000, "duration": 3600}


def contest(machine, idle_watts):
    joules = 16 * 2 + idle_watts * 3
    return {"machine": machine, "package_joules": joules, "wall_seconds": 3, "cpu_seconds": 2}


def counted(seconds):
    """Its joules follow its CPU time, whatever its counts."""
    events = ("cpu-cycles", "instructions", "cache-misses", "branch-misses")
    row = {"problem": seconds % 4, "package_joules": 16.5 * seconds, "cpu_seconds": seconds}
    return row | dict.fromkeys(events, 1e7 * (1 + seconds % 3))


@pytest.fixture
def data_folder(tmp_path):
    """Haswell servers draw 4 W a CPU. RAPL shows 2 W a CPU, and 16 W for one on all but one."""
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
    busy = [interval(0.5 + cpus, 30 + 14 + 2 * cpus) for cpus in range(1, 21)]
    write("kepler-nx12/preprocess_abs_default_rapl_Basic.csv", idle + undercounted + busy)
    busy = [program("docker-default", cpus, 100 + 126 + 2 * cpus) for cpus in range(1, 21)]
    write("energy-languages/runs_summary.csv", [program("docker-min-freq", 1, 100), *busy])
    for name in ("AMD_EPYC_8024P_8C", "AMD_Threadripper", "E3-1240", "E5-2620"):
        write(f"codecarbon/{name}-some_cores.csv", [cores(cpus) for cpus in (0, 2, 4, 8)])
    write("cses/joules.csv", [contest("elite", 0.5), contest("think", 4.3)] * 2)
    write("cses/counters.csv", [counted(number) for number in range(1, 13)])
    Path("teads").mkdir()
    loads = [f"CPUStress,80,{n},{100 + (n > 0) * 14 + 1.6 * n},30,40" for n in (0, 10, 50, 100)]
    Path("teads/c5_June21_Paris.csv").write_text("\n".join(["model name: Xeon", *loads]))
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
    assert values["range"] == {"fitted": [0.5, 1], "borrowed": [0.5, 1]}
    # Eight machines' geometric mean is 16 W times the eighth root of 8.
    line = values["dedicated"]
    assert (line["step_watts"], line["slope_watts"], line["range"][1]) == (18.7, 2, 8)


def test_the_benchmark_holds_each_machine_and_problem_out(data_folder):
    output = sh(sys.executable, "-m", "benchmarks.model_error", data_folder, cwd=ROOT).stdout
    lines = [" ".join(line.split()) for line in output.splitlines()]
    assert "energy-languages 1 128.0 16.0 8.00" in lines
    assert "Xeon E3-1240 v2 2 16.0 21.5 0.74" in lines
    assert "cses think 1 16.0 21.5 0.74" in lines
    assert "Within a factor of two: 7 of 8" in lines
    assert "c5 June21 Paris 2.0 5.5 0.36" in lines
    assert "CPU time 0.0% 0.0%" in lines


def test_missing_data_is_named(tmp_path):
    result = sh(sys.executable, "-m", "benchmarks.model_error", tmp_path, cwd=ROOT, status=1)
    assert "kepler-nx12" in result.stderr
    assert "Traceback" not in result.stderr
