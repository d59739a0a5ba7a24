"""Builds the small varied programs that ship with greencc, and sizes the kernels' work."""

import math
import os
import sys
from collections.abc import Mapping
from pathlib import Path

from greencc.base.cleanup import captured
from greencc.base.errors import Failed
from greencc.base.paths import shipped
from greencc.base.processes import children_cpu_seconds

# One more queen is about five times the work.
_QUEENS, _WORK_PER_QUEEN = 13, 5
_THOUSANDS_OF_WORDS = 2000
_ROUNDS_PER_SCALE = 100
_PILOT_ROUNDS = 10


class Kernels:
    """The sample kernels, built into one program. A kernel's work is linear in its rounds."""

    def __init__(self, folder: Path, probes: bool) -> None:
        self.program = build_sample("kernels", folder, probes)
        self.names = self.run(["--list"]).split()

    @staticmethod
    def arguments(name: str, rounds: float) -> list[str]:
        return [name, str(rounds / _ROUNDS_PER_SCALE)]

    def rounds_in(self, name: str, seconds: float) -> int:
        """Return how many rounds take about so much CPU time, judging by a short run."""
        before = children_cpu_seconds()
        self.run(self.arguments(name, _PILOT_ROUNDS))
        return max(round(_PILOT_ROUNDS * seconds / max(children_cpu_seconds() - before, 1e-3)), 1)

    def run(self, arguments: list[str], variables: Mapping[str, str] = {}) -> str:
        return _output([self.program, *arguments], variables, "the sample kernels failed")


def build_workloads(folder: Path, scale: float, probes: bool) -> dict[str, list[str]]:
    """Return commands by name. Each takes under a second at scale 1."""
    kernels, queens = Kernels(folder, probes), _QUEENS + round(math.log(scale, _WORK_PER_QUEEN))
    nqueens, wordfreq = (build_sample(name, folder, probes) for name in ("nqueens", "wordfreq"))
    return {
        **{name: [kernels.program, name, str(scale)] for name in kernels.names},
        "nqueens": [nqueens, str(queens), "1"],
        "wordfreq": [wordfreq, str(round(_THOUSANDS_OF_WORDS * scale))],
    }


def build_sample(name: str, folder: Path, probes: bool) -> str:
    """The path of the program, somewhere under `folder`."""
    folder = folder / ("counted" if probes else "plain")
    folder.mkdir(exist_ok=True)
    source, program = Path(shipped("samples"), name, f"{name}.c"), str(folder / name)
    settings = {
        "GREENCC_PROBES": "on" if probes else "off",
        "GREENCC_REPORT": "0",
        "GREENCC_INLINE": "",
        "TMPDIR": str(folder),
    }
    command = [sys.executable, "-m", "greencc", "-O2", "-g0", "-pthread", str(source), "-lm"]
    _output([*command, "-o", program], settings, "cannot build the workloads")
    return program


def _output(command: list[str], variables: Mapping[str, str], failure: str) -> str:
    done = captured(command, env=os.environ | dict(variables))
    if done.returncode:
        said = done.stderr.strip().partition("\n")[0].removeprefix("greencc: error: ")
        raise Failed(f"{failure} ({said or f'status {done.returncode}'})", "see `greencc doctor`")
    return done.stdout
