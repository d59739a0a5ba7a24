"""The power that the machine draws with nothing to do, read as it is while a program sleeps."""

import hashlib
import json
import math
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from greencc.base.cleanup import scratch_file
from greencc.base.errors import Broken, GreenccError
from greencc.base.files import write_cache
from greencc.base.notices import Notice
from greencc.base.paths import cache_dir
from greencc.meters.meter import SECOND_NS, LoggedMeter, Meter, read_rows
from greencc.meters.trust import FEWEST_UPDATES
from greencc.models.calibration import find_calibration
from greencc.record.load import busy_ns
from greencc.record.recording import Idle

QUIET_CPUS = 0.25
BUSY_BASELINE = "busy-baseline"
_FORMAT = 3
_SECONDS = 0.5
_WINDOW_SECONDS = 0.1
# Idle power moves with temperature, the governor and mains or battery.
_KEPT_SECONDS = 3600
_CALIBRATED_SECONDS = 24 * 3600


def idle_power(meter: Meter, warnings: list[Notice]) -> Idle:
    """From a recent calibration or baseline on a quiet machine, or else from a new baseline."""
    if known := known_idle(meter):
        return known
    if isinstance(meter, LoggedMeter):
        return _idle(meter, [meter.recent_watts()], 0.0, "the log's readings before the run")
    watts, busy_cpus = measure_idle(meter, _SECONDS)
    if busy_cpus > QUIET_CPUS:
        warnings.append(
            Notice(
                BUSY_BASELINE,
                f"Other processes kept {busy_cpus:.1f} CPUs busy while idle power was measured, so "
                "their energy counts as idle",
                "Run once on a quiet machine to store a better baseline",
            )
        )
        return _idle(meter, watts, busy_cpus, "a busy baseline just before the run")
    kept = {"format": _FORMAT, "taken_at": time.time(), "watts": watts, "busy_cpus": busy_cpus}
    write_cache("idle", _cache_name(meter), json.dumps(kept))
    return _idle(meter, watts, busy_cpus, "a quiet baseline just before the run")


def known_idle(meter: Meter) -> Idle | None:
    calibration = find_calibration()
    idle = calibration.idle if calibration else None
    age = time.time() - (idle.taken_at or 0) if idle else 0
    if idle and idle.meter == meter.identity and abs(age) < _CALIBRATED_SECONDS:
        return _idle(meter, idle.channel_watts, idle.busy_cpus, "calibration")
    try:
        kept = json.loads(Path(cache_dir("idle"), _cache_name(meter)).read_text())
        age = time.time() - kept["taken_at"]
        if kept["format"] == _FORMAT and 0 <= age < _KEPT_SECONDS:
            source = f"a quiet baseline {age / 60:.0f} min before the run"
            return _idle(meter, kept["watts"], float(kept["busy_cpus"]), source)
    except (OSError, ValueError, KeyError, TypeError, GreenccError):
        pass
    return None


def measure_idle(meter: Meter, seconds: float) -> tuple[list[float], float]:
    """Each channel's watts, and how many CPUs were busy meanwhile."""
    period = meter.period_ns / SECOND_NS
    time.sleep(max(period, 0.1))  # for the cores and the meter to settle after greencc's own work
    with scratch_file() as spool:
        with meter.polling(spool, []) as mark:
            start_ns, before_ns = time.monotonic_ns(), busy_ns()
            for _ in range(math.ceil(max(seconds, FEWEST_UPDATES * period) / _WINDOW_SECONDS)):
                mark(False)
                time.sleep(_WINDOW_SECONDS)
            busy_cpus = (busy_ns() - before_ns) / (time.monotonic_ns() - start_ns)
        rows = read_rows(spool, meter)[1:]  # the first row is not at an update of the meter
    if len(rows) < 2:
        raise Broken(f"the {meter.name} meter has stopped advancing", "use --meter model")
    elapsed_ns, *energy_uj = (rows[-1] - rows[0]).tolist()
    return [uj * 1e3 / elapsed_ns for uj in energy_uj], max(busy_cpus, 0)


def _idle(meter: Meter, watts: Sequence[float], busy_cpus: float, source: str) -> Idle:
    total = np.dot(watts, [channel.in_total for channel in meter.channels])
    return Idle(float(total), busy_cpus, source, tuple(map(float, watts)))


def _cache_name(meter: Meter) -> str:
    return hashlib.sha256(meter.identity.encode(errors="replace")).hexdigest()[:16] + ".json"
