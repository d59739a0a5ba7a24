"""The CPU-time model's error against RAPL, with idle power taken off the measurements."""

import argparse
from pathlib import Path
from statistics import linear_regression, quantiles

from greencc.models.cpu_time import CpuTimeModel, shipped_model
from greencc.models.microarchitecture import Cpu
from scripts import power_data
from scripts.power_data import Reading

LOADS = {
    "all": (0, float("inf")),
    "under 2": (0, 2),
    "2 to 8": (2, 8),
    "8 to 32": (8, 32),
    "32 or more": (32, float("inf")),
}


def print_error(source: str, readings: list[Reading], model: CpuTimeModel) -> None:
    print(
        f"{source}: the {model.name} model gives {model.watts:.1f} W per busy CPU "
        f"({model.low_watts:.1f} to {model.high_watts:.1f} W)"
    )
    print("  busy CPUs   readings   measured / modelled: 10%  median    90%   in range")
    for label, (least, most) in LOADS.items():
        watts = [reading.watts_per_cpu for reading in readings if least <= reading.busy_cpus < most]
        if len(watts) >= 10:
            deciles = [decile / model.watts for decile in quantiles(watts, n=10)]
            inside = sum(model.low_watts <= each <= model.high_watts for each in watts) / len(watts)
            print(
                f"  {label:<12}{len(watts):>8}{deciles[0]:>27.2f}{deciles[4]:>8.2f}"
                f"{deciles[8]:>7.2f}{inside:>11.0%}"
            )
    slope, step = linear_regression(
        [reading.busy_cpus for reading in readings],
        [reading.watts_above_idle for reading in readings],
    )
    print(
        f"  A line through the readings: {step:.0f} W on leaving idle, {slope:.1f} W per busy CPU"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_folder", type=Path, help="laid out as docs/refitting.md describes")
    folder = parser.parse_args().data_folder
    known = shipped_model(Cpu("Xeon E5-2667 v3", power_data.KEPLER_CORE, server=True))
    print_error("kepler-nx12", power_data.read_kepler(folder), known)
    # This data does not name its processor, so it gets the model of an unknown one.
    unknown = shipped_model(Cpu("unknown", None))
    print_error("energy-languages", power_data.read_energy_languages(folder), unknown)
    print("The watts were fitted on other machines. The range was set on these readings too.")


if __name__ == "__main__":
    main()
