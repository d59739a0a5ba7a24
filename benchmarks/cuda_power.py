"""Scores `greencc cuda train` on each table of Alavani and Sarkar's measurements."""

import argparse
from pathlib import Path

from greencc.experiments.cuda.inputs import PRUNE_ABOVE
from greencc.experiments.cuda.model import COVERAGE
from greencc.experiments.cuda.table import read_table
from greencc.experiments.cuda.training import train


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data_folder", type=Path, help="laid out as docs/contributing/refitting.md describes"
    )
    parser.add_argument("--all-columns", action="store_true", help="as for `cuda train`")
    arguments = parser.parse_args()
    paths = sorted((arguments.data_folder / "alavani").glob("*.csv"))
    if not paths:
        parser.error(f"there are no CSV files in {arguments.data_folder / 'alavani'}")
    for path in paths:
        table = read_table(path, [], arguments.all_columns)
        print(f"{path.stem}: {len(table.watts)} launches of {len(set(table.programs))} programs")
        print(f"  method  random R²  held-out R²  RMSD W  MAE W  in the {COVERAGE:.0%} range")
        for method, scores in train(table, "forest", PRUNE_ABOVE).scores.items():
            held = scores["held_out"]
            covered = (
                f"{held.kernels_covered:.0%} of kernels, {held.launches_covered:.0%} of launches"
                if held.kernels_covered is not None
                else ""
            )
            print(
                f"  {method:<6}{scores['random'].r2:>11.3f}{held.r2:>13.2f}"
                f"{held.rmsd_watts:>8.1f}{held.mae_watts:>7.1f}  {covered}",
                flush=True,
            )


if __name__ == "__main__":
    main()
