"""NVIDIA GPUs, through NVML. Each reading is of a whole device, whoever uses it."""

import ctypes
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from greencc.base.errors import Absent, Broken, Denied
from greencc.meters.meter import Channel, Meter
from greencc.meters.sensors import Sensor, SensorMeter

_LIBRARY = "libnvidia-ml.so.1"
_PERIOD_NS = 100_000_000


def open_nvml(sysfs: str) -> Meter:
    try:
        ctypes.CDLL(_LIBRARY)  # far quicker to fail than importing the bindings
    except OSError as error:
        raise Absent(f"no {_LIBRARY}", "it comes with the driver of an NVIDIA GPU") from error
    import pynvml

    try:
        pynvml.nvmlInit()
        count = pynvml.nvmlDeviceGetCount()
    except pynvml.NVMLError as error:
        cause = f"NVML does not start (error {error.value})"
        if error.value == pynvml.NVML_ERROR_NO_PERMISSION:
            raise Denied(cause, "get access to /dev/nvidia*") from error
        absent = error.value == pynvml.NVML_ERROR_DRIVER_NOT_LOADED
        raise (Absent if absent else Broken)(cause, "see what `nvidia-smi` says") from error

    def ask(query: Callable[[object], int], index: int) -> float | None:
        """NVML answers in millijoules and milliwatts."""
        with suppress(pynvml.NVMLError):
            return query(pynvml.nvmlDeviceGetHandleByIndex(index)) / 1e3
        return None

    sensors = []
    for index in range(count):
        channel = Channel("gpu", index, in_total=False)
        # The energy register came with Volta, and some later devices lack it too.
        offered = (
            Sensor(channel, partial(ask, pynvml.nvmlDeviceGetTotalEnergyConsumption, index), True),
            Sensor(channel, partial(ask, pynvml.nvmlDeviceGetPowerUsage, index)),
        )
        sensors += [sensor for sensor in offered if sensor.read() is not None][:1]
    if not sensors:
        raise Absent(f"none of {count} NVIDIA GPU(s) reports power", "see `nvidia-smi -q -d POWER`")
    return SensorMeter("nvml", _LIBRARY, sensors, _PERIOD_NS)
