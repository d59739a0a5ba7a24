"""Fit the CPU-time models: the shared one's watts on SPECpower, and all else on RAPL readings."""

import argparse
import json
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean, median, quantiles
from typing import Any

from greencc.models.cpu_time import FITTED_VALUES
from scripts import power_data
from scripts.power_data import Machine, Server

VERSION = 2

SOURCES = [
    "SPECpower_ssj2008 results, as collected in green-coding-solutions/cloud-energy (MIT)",
    "cloud-carbon-footprint/ccf-coefficients (Apache-2.0)",
    "sustainable-computing-io/kepler-model-db (Apache-2.0)",
    "nicovank/Energy-Languages (Apache-2.0)",
    "mlco2/codecarbon (MIT)",
    "github-benjamin-davy/turbostressreports (CC0)",
    "sqmedeiros/energy-powercap (MPL-2.0), sblp2023-time-vs-energy and rouxinol (MIT)",
]


def fit_watts(servers: list[Server], full_load: dict[str, float]) -> dict[str, float]:
    """Watts per busy CPU when few are busy, as under most programs that are profiled."""
    by_core = defaultdict(list)
    for server in servers:
        # Some servers meet a light load at a low frequency, which a busy thread would not keep.
        watts = max(server.watts_by_load[10], server.watts_by_load[100])
        by_core[server.microarchitecture].append(watts)
    fitted = {core: median(watts) for core, watts in by_core.items()}

    def light_over_full(core: str) -> float:
        """Cores known only at full load follow the same vendor's cores that are known at both."""
        return median(
            fitted[other] / full_load[other]
            for other in fitted.keys() & full_load.keys()
            if other.startswith("Zen") == core.startswith("Zen")
        )

    return {core: watts * light_over_full(core) for core, watts in full_load.items()} | fitted


def middle(ratios: list[float]) -> tuple[float, float]:
    """The factors that hold the middle 80% of some ratios, and the model's own figure."""
    low, *_, high = quantiles(ratios, n=10)
    return min(low, 1), max(high, 1)


def fit_line(machines: list[Machine]) -> tuple[float, float]:
    """The dedicated model's step and slope, from geometric means over the machines."""
    one_thread = geometric_mean(watts for m in machines if (watts := m.one_thread_watts))
    slope = geometric_mean(watts for m in machines if (watts := m.slope_watts))
    return max(one_thread - slope, 0), slope


def without(machines: list[Machine], held_out: Machine) -> list[Machine]:
    return [machine for machine in machines if machine is not held_out]


def line_ratios(machine: Machine, step: float, slope: float) -> list[float]:
    """Measured over modelled power, for each of a machine's readings."""
    return [
        r.watts_above_idle / (step * min(r.busy_cpus, 1) + slope * r.busy_cpus)
        for r in machine.readings
    ]


def fit_line_range(machines: list[Machine]) -> tuple[float, float]:
    """The dedicated model's range, from its errors on each machine when that is held out.

    It holds the middle 80% of all readings, each machine counting equally. It also holds every
    machine's one thread: a further machine lies between the extremes of n others with a chance of
    (n - 1) / (n + 1), which is near 80% for as few as the data has.
    """
    pooled, one_thread = [], []
    for machine in machines:
        step, slope = fit_line(without(machines, machine))
        pooled += quantiles(line_ratios(machine, step, slope), n=100, method="inclusive")
        if watts := machine.one_thread_watts:
            one_thread.append(watts / (step + slope))
    ends = [*middle(pooled), *one_thread]
    return min(ends), max(ends)


def slope_ratios(machines: list[Machine], watts: dict[str, float], generic: float) -> list[float]:
    """What a further busy CPU adds to each machine, over the shared model's watts for its core."""
    return [
        slope / watts.get(machine.cpu.microarchitecture or "", generic)
        for machine in machines
        if (slope := machine.slope_watts)
    ]


def fit(folder: Path) -> dict[str, Any]:
    servers = power_data.read_specpower(folder)
    watts = fit_watts(servers, power_data.read_ccf(folder))
    generic = median(watts.values())
    machines = power_data.read_machines(folder)
    factors = middle(slope_ratios(machines, watts, generic))
    # As if no machine's core were known. Not knowing it cannot narrow the range.
    ends = [*middle(slope_ratios(machines, {}, generic)), *factors]
    step, slope = fit_line(machines)
    return {
        "version": VERSION,
        "sources": SOURCES,
        "watts": {core: round(watts[core], 1) for core in sorted(watts)},
        "generic_watts": round(generic, 1),
        "range": {
            "fitted": [round(factor, 2) for factor in factors],
            "borrowed": [round(min(ends), 2), round(max(ends), 2)],
        },
        "dedicated": {
            "step_watts": round(step, 1),
            "slope_watts": round(slope, 1),
            "range": [round(factor, 2) for factor in fit_line_range(machines)],
        },
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data_folder", type=Path, help="laid out as docs/contributing/refitting.md describes"
    )
    parser.add_argument("-o", "--output", type=Path, default=Path(FITTED_VALUES))
    arguments = parser.parse_args()
    values = fit(arguments.data_folder)
    arguments.output.write_text(json.dumps(values, indent=2) + "\n")
    print(f"{len(values['watts'])} microarchitectures, range {values['range']}")
    print(f"dedicated: {values['dedicated']}")


if __name__ == "__main__":
    main()
