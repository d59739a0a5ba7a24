"""Readers for the public power measurements. Each gives watts above idle per busy logical CPU."""

import csv
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import median

_SPECPOWER_CORES = {
    "core": "Core 2",
    "nehalem": "Nehalem",
    "sandybridge": "Sandy Bridge",
    "ivybridge": "Ivy Bridge",
    "haswell": "Haswell",
    "broadwell": "Broadwell",
    "skylake": "Skylake",
    "kabylabe": "Kaby Lake",  # Spelt so in the data.
    "coffeelake": "Coffee Lake",
    "cascadelake": "Cascade Lake",
    "cooperlake": "Cooper Lake",
    "icelake": "Ice Lake",
    "rocketlake": "Rocket Lake",
    "epyc-gen1": "Zen",
    "epyc-gen2": "Zen 2",
    "epyc-gen3": "Zen 3",
}
_WESTMERE = re.compile(r"[ELX]56\d\d|E7-")  # The data files these under Nehalem.

# The Graviton rows are copies of another row, and fifth-generation EPYC idles at five times the
# watts of the fourth, which is not credible. Neither is read.
_CCF_CORES = {
    "EPYC 1st Gen": "Zen",
    "EPYC 2nd Gen": "Zen 2",
    "EPYC 3rd Gen": "Zen 3",
    "EPYC 4th Gen": "Zen 4",
}

KEPLER_CORE = "Haswell"
KEPLER_FILE = "kepler-nx12/preprocess_abs_default_rapl_Basic.csv"
_KEPLER_TURBO_HZ = 3.6e9


@dataclass(frozen=True)
class Server:
    microarchitecture: str
    watts_by_load: dict[int, float]
    """At each load, in percent."""


@dataclass(frozen=True)
class Reading:
    busy_cpus: float
    watts_above_idle: float
    misses_per_second: float = 0.0

    @property
    def watts_per_cpu(self) -> float:
        return self.watts_above_idle / self.busy_cpus


def _rows(path: Path) -> list[dict[str, str]]:
    try:
        with path.open(newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))
    except OSError as error:
        raise SystemExit(f"cannot read {path}: {error.strerror}; see docs/refitting.md") from error


def read_specpower(folder: Path) -> list[Server]:
    servers = []
    for row in _rows(folder / "specpower" / "spec_data_cleaned_unmelted.csv"):
        core = _SPECPOWER_CORES.get(row["Architecture"])
        if core == "Nehalem" and _WESTMERE.search(row["HW_CPUName"]):
            core = "Westmere"
        if core:
            idle, threads = float(row["ActiveIdle"]), int(row["CPUThreads"])
            watts = {
                load: (float(row[f"{load}_AvgPower"]) - idle) / (threads * load / 100)
                for load in range(10, 101, 10)
            }
            servers.append(Server(core, watts))
    return servers


def read_ccf(folder: Path) -> dict[str, float]:
    """Watts at full load, by microarchitecture."""
    watts = {}
    for row in _rows(folder / "ccf" / "coefficients-aws-use.csv"):
        name = _CCF_CORES.get(row["Architecture"], row["Architecture"])
        if not name.startswith(("EPYC", "Graviton")):
            watts[name] = float(row["Max Watts"]) - float(row["Min Watts"])
    return watts


def read_kepler(folder: Path) -> list[Reading]:
    """RAPL package and DRAM power over each three seconds in which a CPU or more was busy."""
    rows = sorted(
        (
            float(row["cpu_cycles"]),
            float(row["bpf_cpu_time_us"]) / 1000,  # Milliseconds a second, despite the name.
            float(row["package_power"]) + float(row["dram_power"]),
        )
        for row in _rows(folder / KEPLER_FILE)
    )
    _, idle_cpus, idle_watts = map(median, zip(*rows[: len(rows) // 10], strict=True))
    return [
        Reading(cpus - idle_cpus, watts - idle_watts)
        for cycles, cpus, watts in rows
        # More cycles than the CPU time allows mean that some of that time went unrecorded.
        if cpus - idle_cpus >= 1 and cycles <= cpus * _KEPLER_TURBO_HZ
    ]


def read_energy_languages(folder: Path) -> list[Reading]:
    """RAPL package and DRAM power of each program, as the median of its runs.

    The data has no idle reading. The runs pinned to one core at its lowest frequency stand in.
    """
    runs = defaultdict(list)
    for row in _rows(folder / "energy-languages" / "runs_summary.csv"):
        seconds = float(row["runtime_ms"]) / 1e3
        cpus = float(row["PERF_COUNT_SW_TASK_CLOCK"]) / 1e9 / seconds
        watts = (float(row["pkg_j"]) + float(row["dram_j"])) / seconds
        misses = float(row.get("PERF_COUNT_HW_CACHE_MISSES", 0)) / seconds
        runs[row["config"], row["lang"], row["bench"]].append((cpus, watts, misses))
    programs = [
        ("min-freq" in config, *map(median, zip(*repeats, strict=True)))
        for (config, *_), repeats in runs.items()
    ]
    idle_watts = median(watts for slowed, _, watts, _ in programs if slowed)
    return [
        Reading(cpus, watts - idle_watts, misses)
        for slowed, cpus, watts, misses in programs
        if not slowed
    ]
