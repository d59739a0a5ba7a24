"""Readers for the public power measurements. Each takes idle power off."""

import csv
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import linear_regression, median

from greencc.models.microarchitecture import Cpu, detect_cpu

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

_CODECARBON = {
    "AMD_EPYC_8024P_8C": Cpu("EPYC 8024P", "Zen 4", server=True),
    "AMD_Threadripper": Cpu("Threadripper 1950X", "Zen"),
    "E3-1240": Cpu("Xeon E3-1240 v2", "Ivy Bridge", server=True),
    "E5-2620": Cpu("Xeon E5-2620 v3", "Haswell", server=True),
}
_CSES_IDLE_WATTS = {"elite": 0.5, "think": 4.3}
_CSES_EVENTS = {
    "cycles": "cpu-cycles",
    **{event: event for event in ("instructions", "cache-misses", "branch-misses")},
}
_JOULES_PER_KWH = 3.6e6
# A machine's watts for one thread are known if it has a reading with at most this many CPUs busy.
_FEW_CPUS = 3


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


@dataclass(frozen=True)
class Machine:
    """An x86 machine with RAPL readings."""

    name: str
    cpu: Cpu
    readings: list[Reading]

    @property
    def slope_watts(self) -> float | None:
        """What a further busy CPU adds. None if only one thread was ever run."""
        cpus = [reading.busy_cpus for reading in self.readings]
        if max(cpus) - min(cpus) < 1:
            return None
        return linear_regression(cpus, [r.watts_above_idle for r in self.readings]).slope

    @property
    def lightest_cpus(self) -> int:
        return min(round(r.busy_cpus) for r in self.readings if round(r.busy_cpus))

    @property
    def one_thread_watts(self) -> float | None:
        """The median at the lightest load, taken back along the slope to one busy CPU."""
        if (lightest := self.lightest_cpus) > _FEW_CPUS:
            return None
        slope = self.slope_watts or 0
        return median(
            reading.watts_above_idle - slope * (reading.busy_cpus - 1)
            for reading in self.readings
            if round(reading.busy_cpus) == lightest
        )


@dataclass(frozen=True)
class CountedProgram:
    problem: str
    joules_above_idle: float
    cpu_seconds: float
    counts: dict[str, float]


def _rows(path: Path) -> list[dict[str, str]]:
    try:
        with path.open(newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))
    except OSError as error:
        raise SystemExit(
            f"cannot read {path}: {error.strerror}; see docs/contributing/refitting.md"
        ) from error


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


def read_codecarbon(folder: Path) -> list[Machine]:
    """RAPL power by the number of busy cores."""
    machines = []
    for name, cpu in _CODECARBON.items():
        watts = {  # from the energy, with which `rapl_power` disagrees
            int(row["cores_used"]): float(row["rapl_energy"])
            * _JOULES_PER_KWH
            / float(row["duration"])
            for row in _rows(folder / "codecarbon" / f"{name}-some_cores.csv")
        }
        readings = [Reading(cpus, busy - watts[0]) for cpus, busy in watts.items() if cpus]
        machines.append(Machine(cpu.name, cpu, readings))
    return machines


def read_teads(folder: Path) -> list[Machine]:
    """RAPL package and DRAM power of AWS hosts, with every thread busy for a part of the time."""
    machines = []
    for path in sorted((folder / "teads").glob("*.csv")):
        text = path.read_text(encoding="utf-8").replace('"', "")
        rows = [line.split(",") for line in text.splitlines() if line.startswith("CPUStress,")]
        watts = {
            int(threads) * int(load) / 100: float(package) + float(dram)
            for _, threads, load, package, dram, *_ in rows
        }
        readings = [Reading(cpus, busy - watts[0]) for cpus, busy in watts.items() if cpus]
        machines.append(Machine(" ".join(path.stem.split("_")[:3]), detect_cpu(text), readings))
    return machines


def _cses_joules(row: dict[str, str], machine: str, seconds: float) -> float:
    """Of the package alone: only one machine has DRAM readings, and their idle part is unknown."""
    return float(row["package_joules"]) - _CSES_IDLE_WATTS[machine] * seconds


def read_cses(folder: Path) -> list[Machine]:
    """RAPL power of single-threaded contest programs on two desktops."""
    readings = defaultdict(list)
    for row in _rows(folder / "cses" / "joules.csv"):
        joules = _cses_joules(row, row["machine"], float(row["wall_seconds"]))
        if seconds := float(row["cpu_seconds"]):
            readings[row["machine"]].append(Reading(1, joules / seconds))
    return [Machine(f"cses {name}", Cpu(name, None), its) for name, its in readings.items()]


def read_cses_counters(folder: Path) -> list[CountedProgram]:
    return [
        CountedProgram(
            row["problem"],
            _cses_joules(row, "elite", float(row["cpu_seconds"])),
            float(row["cpu_seconds"]),
            {event: float(row[column]) for event, column in _CSES_EVENTS.items()},
        )
        for row in _rows(folder / "cses" / "counters.csv")
    ]


def read_machines(folder: Path) -> list[Machine]:
    return [
        Machine(
            "kepler-nx12", Cpu("Xeon E5-2667 v3", KEPLER_CORE, server=True), read_kepler(folder)
        ),
        Machine("energy-languages", Cpu("unknown", None), read_energy_languages(folder)),
        *read_codecarbon(folder),
        *read_cses(folder),
        *read_teads(folder),
    ]
