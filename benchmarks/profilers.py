"""How the benchmarks run greencc's two samplers and perf, and the meter that they simulate."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from benchmarks.commands import GREENCC, TEST_PROGRAMS, Command, helper
from greencc.tracers.sampler import PERIOD_NS

IDLE_WATTS = 10
_RANGE_UJ = "90000000"


def greencc_run(profile: Path, program: Command, *options: str, timers: bool = False) -> Command:
    launcher = [helper(TEST_PROGRAMS / "refuses_perf.c")] if timers else []
    return [*launcher, GREENCC, "run", "-o", profile, f"--idle={IDLE_WATTS}", *options, *program]


def perf_record(data: Path, program: Command, stacks: bool) -> Command:
    """With greencc's event and period, and with perf's usual 8 KiB of the stack."""
    sampling = ["-e", "cpu-clock", "-c", str(PERIOD_NS), *["--call-graph=dwarf,8192"] * stacks]
    return ["perf", "record", "-q", "--no-buildid-cache", *sampling, "-o", data, "--", *program]


def perf_report(data: Path) -> Command:
    """Samples by function. Naming inlined frames would take perf many times as long."""
    table = ["--no-children", "--no-inline", "-g", "none", "-F", "sample,dso,sym", "-t", "\t"]
    return ["perf", "report", "-q", "--stdio", *table, "-i", data]


@contextmanager
def simulated_meter() -> Iterator[None]:
    """A RAPL counter that ticks each millisecond, which greencc finds while this is open."""
    with tempfile.TemporaryDirectory() as sysfs:
        zone = Path(sysfs, "class", "powercap", "intel-rapl:0")
        zone.mkdir(parents=True)
        files = {"name": "package-0", "max_energy_range_uj": _RANGE_UJ, "energy_uj": "00000000"}
        for name, text in files.items():
            (zone / name).write_text(text + "\n")
        simulator = helper(TEST_PROGRAMS / "simulated_rapl.c")
        with (
            patch.dict(os.environ, GREENCC_SYSFS=sysfs, SIMULATED_LOADS=f"{sysfs}/loads"),
            subprocess.Popen([simulator, zone / "energy_uj", _RANGE_UJ, "12"]) as process,
        ):
            try:
                yield
            finally:
                process.kill()
