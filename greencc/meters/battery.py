"""A discharging battery, which measures the whole machine."""

from functools import partial
from pathlib import Path

from greencc.base.errors import Absent
from greencc.meters.meter import SECOND_NS, Channel, Meter
from greencc.meters.sensors import Sensor, SensorMeter
from greencc.meters.sysfs import number, text
from greencc.meters.trust import FEWEST_UPDATES

_MOST_WATTS = 2000  # firmware gives all ones for unknown
_SHORTEST_SECONDS = 60


class _Battery(SensorMeter):
    """Batteries update at a pace of their own, and some average over a minute or more.

    Their readings are fine enough for every update to show as a change.
    """

    fewest_changes = FEWEST_UPDATES

    def __init__(self, folder: Path, sensor: Sensor) -> None:
        super().__init__("battery", folder.absolute(), [sensor], SECOND_NS)
        self.shortest_seconds = _SHORTEST_SECONDS


def open_battery(sysfs: str) -> Meter:
    folder = Path(sysfs, "class", "power_supply")
    batteries = [
        supply
        for supply in sorted(folder.glob("*"))
        # A mouse or a headset has the scope "Device".
        if text(supply / "type") == "Battery" and text(supply / "scope") != "Device"
    ]
    if not batteries:
        raise Absent(f"no battery in {folder}", "only laptops have one")
    if _watts(batteries) is None:
        raise Absent("no battery reports a discharge", "unplug the charger")
    sensor = Sensor(Channel("machine", None, in_total=True), partial(_watts, batteries))
    return _Battery(folder, sensor)


def _watts(batteries: list[Path]) -> float | None:
    watts = 0.0
    for battery in batteries:
        if text(battery / "status") == "Discharging":
            microamps, microvolts = number(battery / "current_now"), number(battery / "voltage_now")
            microwatts = number(battery / "power_now") or (microamps or 0) * (microvolts or 0) / 1e6
            watts += abs(microwatts) / 1e6  # drivers differ on the sign of a discharge
    return watts if 0 < watts < _MOST_WATTS else None
