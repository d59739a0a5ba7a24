"""Hours of recording, made by playing a short live one again and again.

Each lap has threads of its own, as a server's requests might. It adds no new code or stacks.
"""

import argparse
import gc
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.commands import GREENCC, Command, usage_of
from benchmarks.profilers import IDLE_WATTS, simulated_meter
from benchmarks.programs import lua
from benchmarks.scale.steps import Steps, check_calls
from greencc.attribute.attribution import attribute
from greencc.profile.store import write_profile
from greencc.record.packed import PackedRows
from greencc.record.recorder import record
from greencc.record.recording import SAMPLE, Ending, Recording, Rows, Spool, reading_type
from greencc.tracers.request import Request
from greencc.tracers.tracer import FileCounts

_LAP_SECONDS = 2


def hours(length: int, folder: Path) -> Steps:
    profile, printed = folder / "run.greencc", folder / "spooled"
    program: Command = [lua().build(GREENCC), *lua().arguments(_LAP_SECONDS)]
    used = usage_of(
        [sys.executable, "-m", __name__, str(length * 3600), profile, *program], printed
    )
    return {
        "Recording a lap, replaying it, and storing the profile": used,
        "Samples and readings in `TMPDIR`": int(printed.read_text()),
        "The profile": profile.stat().st_size,
        "`report`": usage_of([GREENCC, "report", profile]),
    }


@contextmanager
def replayed(lap: Recording, laps: int) -> Iterator[Recording]:
    """The recording that a run of this many laps would have left."""
    assert lap.readings, "a replay needs a meter"
    clocks = ["time_ns", "program_ns", "machine_ns"]
    first, last = lap.checkpoints[[0, -1]]
    checkpoints = np.concatenate([np.tile(lap.checkpoints[:-1], laps), lap.checkpoints[-1:]])
    lap_of_mark = np.minimum(np.arange(len(checkpoints)) // (len(lap.checkpoints) - 1), laps - 1)
    for clock in clocks:
        checkpoints[clock] += np.multiply.outer(lap_of_mark, last[clock] - first[clock])

    samples = _within(lap, lap.samples, SAMPLE)
    readings = _within(lap, lap.readings.spool, reading_type(lap.readings.channels))
    lap_ns = last["time_ns"] - first["time_ns"]
    lap_uj = readings["energy_uj"][-1] - readings["energy_uj"][0]
    with tempfile.TemporaryFile() as file, tempfile.TemporaryFile() as all_readings:
        all_samples = PackedRows(file, SAMPLE)
        for _ in range(laps):
            all_samples.write(samples.tobytes())
            all_readings.write(readings.tobytes())
            samples["time_ns"] += lap_ns
            samples["tid"] += 1
            readings["time_ns"] += lap_ns
            readings["energy_uj"] += lap_uj
        all_samples.flush()
        all_readings.flush()
        user, system = lap.ending.user_seconds, lap.ending.system_seconds
        yield replace(
            lap,
            ending=Ending(lap.ending.exit_code, user * laps, system * laps),
            checkpoints=checkpoints,
            samples=all_samples,
            readings=replace(lap.readings, spool=all_readings),
            counters={
                file: FileCounts({v: each * laps for v, each in counts.by_version.items()})
                for file, counts in lap.counters.items()
            },
        )


def _within(lap: Recording, spool: Spool, dtype: np.dtype) -> np.ndarray:
    start_ns, end_ns = lap.checkpoints["time_ns"][[0, -1]]
    rows = Rows(spool, dtype)
    rows.until(start_ns)
    return rows.until(end_ns)


def main() -> None:
    """In a process of its own, so that its peak can be measured. It prints the bytes spooled."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seconds", type=float, help="of CPU time")
    parser.add_argument("profile", type=Path)
    parser.add_argument("program", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    request = Request(options.program, idle_watts=IDLE_WATTS, discard_output=True)
    with simulated_meter(), record(request) as lap:
        gc.disable()  # as `greencc run` does
        once = attribute(lap).runs[0]
        laps = round(options.seconds / once.totals.cpu_seconds)
        expected = {f.name: f.calls * laps for f in once.functions if f.calls}
        del once
        with replayed(lap, laps) as recording:
            assert recording.readings
            spools = (recording.samples, recording.readings.spool)
            print(sum(os.fstat(spool.fileno()).st_size for spool in spools))
            write_profile(attribute(recording), options.profile)
    check_calls(options.profile, expected)


if __name__ == "__main__":
    main()
