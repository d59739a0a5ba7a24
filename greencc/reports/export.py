"""The evidence behind a figure, as CSV files that anyone can check it from."""

import csv
from pathlib import Path

from greencc.base.errors import BadUsage, NotStored
from greencc.record.recording import Recording, Rows, reading_type
from greencc.reports.as_csv import render_csv
from greencc.reports.breakdowns import repeats
from greencc.reports.view import View

_STEP_NS = 60_000_000_000


class Export:
    """A folder with repeats.csv, and with readings.csv where there is a meter."""

    def __init__(self, folder: Path) -> None:
        self._repeats, self._readings = folder / "repeats.csv", folder / "readings.csv"
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise NotStored(f"cannot create {folder}: {error.strerror}", "name another") from error
        if self._repeats.exists() or self._readings.exists():
            raise BadUsage(f"{folder} already holds an export", "name another folder")

    def add_readings(self, repeat: int, recording: Recording) -> None:
        """Every reading, in seconds from the run's start and microjoules from the first."""
        if not (readings := recording.readings):
            return
        rows = Rows(readings.spool, reading_type(readings.channels))
        start_ns = until_ns = int(recording.checkpoints["time_ns"][0])
        with open(self._readings, "a", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            if not file.tell():
                names = (
                    f"{channel.domain}{'' if channel.socket is None else channel.socket}_uj"
                    for channel in readings.channels
                )
                writer.writerow(["repeat", "seconds", *names])
            while until_ns == start_ns or len(rows.peek()):
                until_ns += _STEP_NS
                for time_ns, energy_uj in rows.until(until_ns).tolist():
                    writer.writerow([repeat, f"{(time_ns - start_ns) / 1e9:.6f}", *energy_uj])

    def add_repeats(self, view: View) -> None:
        self._repeats.write_text(render_csv(repeats(view), view.profile.basis), encoding="utf-8")
