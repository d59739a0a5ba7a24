"""Fit the default CUDA model on gpuPTXModel's microbenchmarks. Its real programs set the range."""

import argparse
import json
from dataclasses import asdict
from pathlib import Path

import numpy as np

from greencc.experiments.cuda.model import COVERAGE
from greencc.experiments.cuda.predict import DEFAULT_FORMAT, DEFAULT_PATH, DefaultModel

# A GTX Titan X with its memory at full speed and its cores at about their boost clock.
CLOCKS_MHZ = ["3505", "1088"]
# The data has no idle reading, so that one is a guess like those in the table of GPUs.
IDLE_WATTS, LIMIT_WATTS = 15, 250

SOURCE = (
    "A GTX Titan X's power under microbenchmarks, with the range from real programs; from "
    "hpc-ulisboa/gpuPTXModel (BSD-3-Clause, copyright 2019 INESC-ID, Instituto Superior "
    "Técnico, Universidade de Lisboa)."
)


def read_loads(folder: Path, name: str) -> np.ndarray:
    """A row has memory MHz, core MHz, time, watts and energy."""
    lines = (folder / f"{name}_aggregated_dataset_gtxtitanx.csv").read_text().split()
    watts = [float(cells[3]) for line in lines if (cells := line.split(","))[:2] == CLOCKS_MHZ]
    return np.array([(each - IDLE_WATTS) / (LIMIT_WATTS - IDLE_WATTS) for each in watts])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data_folder", type=Path, help="laid out as docs/contributing/refitting.md describes"
    )
    parser.add_argument("-o", "--output", type=Path, default=DEFAULT_PATH)
    arguments = parser.parse_args()
    micro, real = (read_loads(arguments.data_folder / "gpuptxmodel", n) for n in ("micro", "real"))
    errors, tail = real - micro.mean(), (1 - COVERAGE) / 2
    least, full, low, high = np.round(
        [micro.min(), micro.mean(), *np.quantile(errors, [tail, 1 - tail])], 3
    ).tolist()
    document = {
        "format": DEFAULT_FORMAT,
        "model": asdict(DefaultModel(least, full, low, high, SOURCE)),
    }
    arguments.output.write_text(json.dumps(document, indent=2) + "\n")
    print(
        f"Fitted on {len(micro)} microbenchmarks. MAE on {len(real)} real programs: "
        f"{abs(errors).mean() * (LIMIT_WATTS - IDLE_WATTS):.1f} W"
    )


if __name__ == "__main__":
    main()
