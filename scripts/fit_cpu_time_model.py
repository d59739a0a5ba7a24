"""Fit the CPU-time model's watts on SPECpower results, and its range on RAPL measurements."""

import argparse
import json
import math
from collections import defaultdict
from pathlib import Path
from statistics import median, quantiles
from typing import Any

from greencc.models.cpu_time import FITTED_VALUES
from scripts import power_data
from scripts.power_data import Server

VERSION = 1

SOURCES = [
    "SPECpower_ssj2008 results, as collected in green-coding-solutions/cloud-energy (MIT)",
    "cloud-carbon-footprint/ccf-coefficients (Apache-2.0)",
    "sustainable-computing-io/kepler-model-db (Apache-2.0)",
    "nicovank/Energy-Languages (Apache-2.0)",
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


def fit_range(ratios_by_source: list[list[float]]) -> tuple[float, float]:
    """The factors that hold 80% of measured over modelled power, each source counting equally."""
    pooled = [ratio for ratios in ratios_by_source for ratio in quantiles(ratios, n=1000)]
    low, *_, high = quantiles(pooled, n=10)
    return low, high


def widen(factor: float, spread: float) -> float:
    """Add an independent error to a factor: their logarithms add in quadrature."""
    logarithm = math.log(factor)
    return math.exp(math.copysign(math.hypot(logarithm, math.log(spread)), logarithm))


def fit(folder: Path) -> dict[str, Any]:
    servers = power_data.read_specpower(folder)
    watts = fit_watts(servers, power_data.read_ccf(folder))
    generic = median(watts.values())
    factors = fit_range(
        [
            [
                at_load / watts[server.microarchitecture]
                for server in servers
                for at_load in server.watts_by_load.values()
            ],
            [
                r.watts_per_cpu / watts[power_data.KEPLER_CORE]
                for r in power_data.read_kepler(folder)
            ],
            [r.watts_per_cpu / generic for r in power_data.read_energy_languages(folder)],
        ]
    )
    spread = max(max(watts.values()) / generic, generic / min(watts.values()))
    return {
        "version": VERSION,
        "sources": SOURCES,
        "watts": {core: round(watts[core], 1) for core in sorted(watts)},
        "generic_watts": round(generic, 1),
        "range": {
            "fitted": [round(factor, 2) for factor in factors],
            "borrowed": [round(widen(factor, spread), 2) for factor in factors],
        },
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_folder", type=Path, help="laid out as docs/refitting.md describes")
    parser.add_argument("-o", "--output", type=Path, default=Path(FITTED_VALUES))
    arguments = parser.parse_args()
    values = fit(arguments.data_folder)
    arguments.output.write_text(json.dumps(values, indent=2) + "\n")
    print(f"{len(values['watts'])} microarchitectures, range {values['range']}")


if __name__ == "__main__":
    main()
