"""Programs that read RAPL around a command, with none of the recorder's code."""

import csv
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from greencc.base.errors import Broken, Failed, GreenccError
from greencc.base.notices import Notice
from greencc.base.paths import sysfs_root
from greencc.measure.samples import build_sample
from greencc.meters.pmu import pmu_folder
from greencc.tracers.pt.perf import complaint, find_perf

_PERF_EVENTS = {"package": "power/energy-pkg/", "dram": "power/energy-ram/"}
_DURATION = "duration_time"


class Reading(NamedTuple):
    joules: float
    seconds: float


@dataclass(frozen=True)
class Reference:
    name: str
    launcher: list[str]
    """Goes before the command."""
    output: Path
    parse: Callable[[str], Reading]

    def take(self) -> Reading:
        """What it read during the last command."""
        try:
            text = self.output.read_text()
            self.output.unlink()
            reading = self.parse(text)
        except (OSError, ValueError, LookupError) as error:
            raise Failed(f"{self.name} gave no reading") from error
        if not (reading.joules > 0 and reading.seconds > 0):
            raise Failed(f"{self.name} read no energy")
        return reading


def find_reference(domains: Sequence[str], folder: Path, notes: list[Notice]) -> Reference:
    """`perf stat` if it works, and else greencc.h. Raises GreenccError if neither does."""
    if others := [domain for domain in domains if domain not in _PERF_EVENTS]:
        raise Broken(f"nothing else here reads the {others[0]} domain", "RAPL is needed")
    try:
        return _tried(_perf_stat(domains, folder / "reading"))
    except GreenccError as problem:
        refusal = problem
    try:
        reference = _tried(_header(folder))
    except GreenccError as problem:
        raise refusal.within(f"{problem}, and ") from problem
    effect = "The total is checked against greencc.h, which is greencc's own,"
    notes.append(Notice.because("own-reference", effect, refusal))
    return reference


def _tried(reference: Reference) -> Reference:
    command = [*reference.launcher, "sleep", "0.05"]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        raise Failed(f"{reference.name} failed ({complaint(done.stderr)})")
    reference.take()
    return reference


def _perf_stat(domains: Sequence[str], output: Path) -> Reference:
    if not pmu_folder(sysfs_root(), "power").is_dir():
        raise Broken("perf has no energy events here", "run `sudo modprobe rapl`")
    events = [_PERF_EVENTS[domain] for domain in domains]

    def parse(text: str) -> Reading:
        values = {row[2]: row[0] for row in csv.reader(text.splitlines()) if len(row) > 2}
        return Reading(sum(float(values[event]) for event in events), int(values[_DURATION]) / 1e9)

    launcher = ["env", "LC_ALL=C", f"SYSFS_PATH={sysfs_root()}", find_perf().path, "stat", "-a"]
    launcher += ["-x,", "-o", str(output), "-e", ",".join([*events, _DURATION]), "--"]
    return Reference("perf stat", launcher, output, parse)


def _header(folder: Path) -> Reference:
    def parse(text: str) -> Reading:
        joules, seconds = map(float, text.split())
        return Reading(joules, seconds)

    output = folder / "reading"
    launcher = [build_sample("metered", folder, probes=False), str(output)]
    return Reference("greencc.h", launcher, output, parse)
