"""Fit the default counter model on kepler-nx12, and judge it on real programs."""

import argparse
import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from greencc.analysis.calibrate.fit import fit as fit_weights
from greencc.analysis.calibrate.fit import range_of
from greencc.analysis.calibrate.from_csv import read_observations
from greencc.analysis.calibrate.observations import fit_models
from greencc.models.events import DEFAULT, EventModel, shipped_path
from scripts import power_data
from scripts.power_data import CountedProgram, Reading

# energy-languages has CPU time and cache misses, but neither cycles nor instructions.
ASSUMED_HZ = 3e9

SOURCE = (
    "Fitted on RAPL package and DRAM power of two Xeon E5-2667 v3 under stress-ng, from "
    "sustainable-computing-io/kepler-model-db (Apache-2.0). The range is its error on real "
    "programs on two other machines, from nicovank/Energy-Languages (Apache-2.0) and "
    "sqmedeiros/energy-powercap (MPL-2.0)."
)


def modelled_watts(model: EventModel, reading: Reading, hertz: float = ASSUMED_HZ) -> float:
    """At one instruction a cycle."""
    cycles = reading.busy_cpus * hertz
    counts = {"cycles": cycles, "instructions": cycles, "cache-misses": reading.misses_per_second}
    return model.joules(counts)


def held_out_errors(programs: list[CountedProgram], inputs: list[list[float]]) -> np.ndarray:
    """Each program's relative error, with weights for `inputs` fitted on the other problems."""
    joules = np.array([program.joules_above_idle for program in programs])
    problems = np.array([program.problem for program in programs])
    columns = np.array(inputs)
    if columns.shape[1] > 1:
        predicted = fit_weights(columns, joules, problems).held_out
    else:  # the median is the fairest scale, since a few wild ratios would drag least squares down
        ratios = joules / columns[:, 0]
        predicted = columns[:, 0] * [np.median(ratios[problems != its]) for its in problems]
    errors: np.ndarray = abs(predicted / joules - 1)
    return errors


def fit(folder: Path) -> EventModel:
    model = fit_models(read_observations(folder / power_data.KEPLER_FILE), "Haswell server").events
    assert model
    readings = power_data.read_energy_languages(folder)
    programs = power_data.read_cses_counters(folder)
    # The two machines err in different directions, so the range holds the middle 80% of each.
    ends = [
        *range_of(np.array([r.watts_above_idle / modelled_watts(model, r) for r in readings])),
        *range_of(np.array([p.joules_above_idle / model.joules(p.counts) for p in programs])),
    ]
    by_events = held_out_errors(programs, [[model.joules(p.counts)] for p in programs])
    by_time = held_out_errors(programs, [[p.cpu_seconds] for p in programs])
    return replace(
        model,
        low_factor=round(min(ends), 2),
        high_factor=round(max(ends), 2),
        source=SOURCE,
        beats_cpu_time=bool(by_events.mean() < by_time.mean()),
        vendor="intel",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data_folder", type=Path, help="laid out as docs/contributing/refitting.md describes"
    )
    parser.add_argument("-o", "--output", type=Path, default=shipped_path(DEFAULT))
    arguments = parser.parse_args()
    model = fit(arguments.data_folder)
    arguments.output.write_text(json.dumps(model.to_json(), indent=2) + "\n")
    print(model.nanojoules, model.low_factor, model.high_factor)


if __name__ == "__main__":
    main()
