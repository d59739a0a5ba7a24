"""NVIDIA GPUs, through NVML. Each reading is of a whole device, whoever uses it."""

import ctypes
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from greencc.base.errors import Absent, Broken, Denied, Unavailable
from greencc.meters.meter import Channel, Meter
from greencc.meters.sensors import Sensor, SensorMeter
from greencc.meters.sysfs import is_asleep

_LIBRARY = "libnvidia-ml.so.1"
_PERIOD_NS = 100_000_000


def open_nvml(sysfs: str) -> Meter:
    try:
        ctypes.CDLL(_LIBRARY)  # far quicker to fail than importing the bindings
    except OSError as error:
        raise Absent(f"no {_LIBRARY}", "it comes with the driver of an NVIDIA GPU") from error
    # NVML too numbers them in the order of their addresses.
    cards = sorted(Path(sysfs, "bus", "pci", "drivers", "nvidia").glob("*:*:*.*"))
    if any(map(is_asleep, cards)):
        sleepers = _Sleepers(cards)
        sensors = [
            Sensor(Channel("gpu", index, in_total=False), partial(sleepers.joules, card), True)
            for index, card in enumerate(cards)
        ]
    else:
        sensors = _probe(_start())
    return SensorMeter("nvml", _LIBRARY, sensors, _PERIOD_NS)


class _Sleepers:
    """Starting NVML wakes every GPU, so it waits until something else has woken them."""

    def __init__(self, cards: list[Path]) -> None:
        self._cards, self._started = cards, False
        self._joules = dict.fromkeys(cards, 0.0)
        self._latest: dict[Path, tuple[float, float | None]] = {}
        """When a card was last read since it woke, and what its energy register held."""

    def joules(self, card: Path) -> float | None:
        """Return the energy that a card has used while awake."""
        latest = self._latest.pop(card, None)
        if is_asleep(card):
            return self._joules[card]
        if not self._started and not any(map(is_asleep, self._cards)):
            with suppress(Unavailable):
                self._started = _start() > 0
        if not self._started:
            return None
        import pynvml

        handle = partial(pynvml.nvmlDeviceGetHandleByPciBusId, card.name.encode())
        # The register comes first, since power is a mean over a whole second from Ampere on.
        register = _ask(pynvml.nvmlDeviceGetTotalEnergyConsumption, handle)
        watts = _ask(pynvml.nvmlDeviceGetPowerUsage, handle) if register is None else 0.0
        if watts is None:
            return None
        self._latest[card] = (now := time.monotonic()), register
        if latest and register is not None and latest[1] is not None:
            self._joules[card] += max(register - latest[1], 0)
        elif latest:
            self._joules[card] += watts * (now - latest[0])
        return self._joules[card]


def _start() -> int:
    """Return the number of GPUs."""
    import pynvml

    try:
        pynvml.nvmlInit()
        return int(pynvml.nvmlDeviceGetCount())
    except pynvml.NVMLError as error:
        cause = f"NVML does not start (error {error.value})"
        if error.value == pynvml.NVML_ERROR_NO_PERMISSION:
            raise Denied(cause, "get access to /dev/nvidia*") from error
        absent = error.value == pynvml.NVML_ERROR_DRIVER_NOT_LOADED
        raise (Absent if absent else Broken)(cause, "see what `nvidia-smi` says") from error


def _probe(count: int) -> list[Sensor]:
    import pynvml

    sensors = []
    for index in range(count):
        channel = Channel("gpu", index, in_total=False)
        ask = partial(_ask, handle=partial(pynvml.nvmlDeviceGetHandleByIndex, index))
        # The energy register came with Volta, and some later devices lack it too.
        offered = (
            Sensor(channel, partial(ask, pynvml.nvmlDeviceGetTotalEnergyConsumption), True),
            Sensor(channel, partial(ask, pynvml.nvmlDeviceGetPowerUsage)),
        )
        sensors += [sensor for sensor in offered if sensor.read() is not None][:1]
    if not sensors:
        raise Absent(f"none of {count} NVIDIA GPU(s) reports power", "see `nvidia-smi -q -d POWER`")
    return sensors


def _ask(query: Callable[[object], int], handle: Callable[[], object]) -> float | None:
    """NVML answers in millijoules and milliwatts."""
    import pynvml

    with suppress(pynvml.NVMLError):
        return query(handle()) / 1e3
    return None
