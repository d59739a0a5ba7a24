"""The error of calibration: on simulated readings, on its own machine, and on another."""

import argparse
from pathlib import Path

import numpy as np

from greencc.analysis.calibrate.from_csv import read_observations
from greencc.analysis.calibrate.observations import Observations, fit_models
from greencc.models.events import DEFAULT, read_event_model
from scripts import power_data
from scripts.fit_event_model import ASSUMED_HZ, modelled_watts
from tests.support.readings import KNOWN_NANOJOULES, simulate


def worst_weight_error(seen: Observations) -> float:
    model = fit_models(seen, "simulated").events
    assert model
    return max(abs(model.nanojoules[event] / nj - 1) for event, nj in KNOWN_NANOJOULES.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data_folder", type=Path, help="laid out as docs/contributing/refitting.md describes"
    )
    folder = parser.parse_args().data_folder

    print("Simulated, 3% noise: the worst weight's error in each of 100 fits")
    for rows in (57, 400, 2000):
        errors = [worst_weight_error(simulate(seed, rows)) for seed in range(100)]
        print(f"  {rows} readings: median {np.median(errors):.1%}, largest {max(errors):.1%}")

    print("kepler-nx12: mean error on held-out tenths of the time")
    for columns in (["package_power"], ["package_power", "dram_power"]):
        models = fit_models(read_observations(folder / power_data.KEPLER_FILE, columns), "kepler")
        print(
            f"  {' + '.join(columns)}: {models.total_error:.1%} of the reading, "
            f"{models.errors['events']:.1%} of the part above idle"
        )

    model, readings = read_event_model(DEFAULT), power_data.read_energy_languages(folder)
    print(
        f"energy-languages: the default model on {len(readings)} programs, above idle. "
        f"It shows a range of {model.low_factor} to {model.high_factor}, set on these."
    )
    print("  assumed GHz   mean error   measured / modelled: 10%  median    90%   in range")
    for hertz in (2e9, ASSUMED_HZ, 4e9):
        ratios = np.array([r.watts_above_idle / modelled_watts(model, r, hertz) for r in readings])
        low, middle, high = np.quantile(ratios, [0.1, 0.5, 0.9])
        inside = np.mean((model.low_factor <= ratios) & (ratios <= model.high_factor))
        print(
            f"  {hertz / 1e9:<11.0f}{np.mean(abs(1 / ratios - 1)):>13.0%}"
            f"{low:>27.2f}{middle:>8.2f}{high:>7.2f}{inside:>11.0%}"
        )


if __name__ == "__main__":
    main()
