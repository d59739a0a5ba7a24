"""Fit the default counter model on kepler-nx12, and set its range on energy-languages."""

import argparse
import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from greencc.analysis.calibrate.fit import range_of
from greencc.analysis.calibrate.from_csv import read_observations
from greencc.analysis.calibrate.observations import fit_models
from greencc.models.events import DEFAULT, EventModel, shipped_path
from scripts import power_data
from scripts.power_data import Reading

# energy-languages has CPU time and cache misses, but neither cycles nor instructions.
ASSUMED_HZ = 3e9

SOURCE = (
    "Fitted on RAPL package and DRAM power of two Xeon E5-2667 v3 under stress-ng, from "
    "sustainable-computing-io/kepler-model-db (Apache-2.0). The range is its error on another "
    "machine, from nicovank/Energy-Languages (Apache-2.0)."
)


def modelled_watts(model: EventModel, reading: Reading, hertz: float = ASSUMED_HZ) -> float:
    """At one instruction a cycle."""
    cycles = reading.busy_cpus * hertz
    counts = {"cycles": cycles, "instructions": cycles, "cache-misses": reading.misses_per_second}
    return model.joules(counts)


def fit(folder: Path) -> EventModel:
    model = fit_models(read_observations(folder / power_data.KEPLER_FILE), "Haswell server").events
    assert model
    readings = power_data.read_energy_languages(folder)
    low, high = range_of(
        np.array([r.watts_above_idle / modelled_watts(model, r) for r in readings])
    )
    return replace(model, low_factor=round(low, 2), high_factor=round(high, 2), source=SOURCE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_folder", type=Path, help="laid out as docs/refitting.md describes")
    parser.add_argument("-o", "--output", type=Path, default=shipped_path(DEFAULT))
    arguments = parser.parse_args()
    model = fit(arguments.data_folder)
    arguments.output.write_text(json.dumps(model.to_json(), indent=2) + "\n")
    print(model.nanojoules, model.low_factor, model.high_factor)


if __name__ == "__main__":
    main()
