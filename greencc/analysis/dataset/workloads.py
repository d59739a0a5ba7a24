"""Small varied programs that ship with greencc, and runs of programs that need no input."""

import math
import os
import shlex
import subprocess
import sys
import textwrap
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from greencc.analysis.compare.runner import stop_if
from greencc.attribute.attribution import attribute
from greencc.base.cleanup import child
from greencc.base.errors import Failed
from greencc.base.paths import shipped
from greencc.profile.model import Profile
from greencc.record.recorder import record
from greencc.record.request import Request

# One more queen is about five times the work.
_QUEENS, _WORK_PER_QUEEN = 13, 5
_THOUSANDS_OF_WORDS = 2000
_LONGEST_COMMAND = 200


class Workload(NamedTuple):
    name: str
    command: list[str]


def build_workloads(folder: Path, scale: float, probes: bool) -> list[Workload]:
    """Each takes under a second at scale 1."""
    kernels, nqueens, wordfreq = (
        build_sample(name, folder, probes) for name in ("kernels", "nqueens", "wordfreq")
    )
    queens = _QUEENS + round(math.log(scale, _WORK_PER_QUEEN))
    return [
        *(Workload(name, [kernels, name, str(scale)]) for name in kernel_names(kernels)),
        Workload("nqueens", [nqueens, str(queens), "1"]),
        Workload("wordfreq", [wordfreq, str(round(_THOUSANDS_OF_WORDS * scale))]),
    ]


def kernel_names(kernels: str) -> list[str]:
    return subprocess.run([kernels, "--list"], capture_output=True, text=True).stdout.split()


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
    with child(
        [sys.executable, "-m", "greencc", "-O2", "-g0", "-pthread", source, "-lm", "-o", program],
        env=os.environ | settings,
        stdin=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as compiler:
        stderr = compiler.communicate()[1].decode(errors="replace")
    if compiler.returncode:
        said = stderr.strip().partition("\n")[0].removeprefix("greencc: error: ")
        raise Failed(f"cannot build the workloads ({said})", "see `greencc doctor`")
    return program


def run_quietly(request: Request, command: Sequence[str]) -> Profile:
    """With no input or output. A program that fails is an error."""
    with record(replace(request, command=list(command), discard_output=True)) as recording:
        stop_if(recording.interrupted, recording.status)
        if recording.status:
            shown = textwrap.shorten(shlex.join(command), _LONGEST_COMMAND, placeholder=" ...")
            raise Failed(
                f"{shown} exited with {recording.status}", "it must succeed with no standard input"
            )
        return attribute(recording)
