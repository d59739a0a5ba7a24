"""Measures the power of the shipped kernels over launch shapes, as rows to train on."""

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from ctypes import c_uint, c_uint64
from functools import partial
from pathlib import Path

import numpy as np
import pynvml

from greencc.base.errors import Absent, Broken
from greencc.base.notices import Notice
from greencc.base.paths import shipped
from greencc.experiments.cuda.counts import LoopCounts
from greencc.experiments.cuda.device import Device
from greencc.experiments.cuda.features import Kernel, analyse, select_kernels
from greencc.experiments.cuda.gpus import Gpu, key, read_gpus, user_path
from greencc.experiments.cuda.launch import Launch
from greencc.experiments.cuda.ptx import parse
from greencc.experiments.cuda.table import training_row
from greencc.experiments.cuda.toolkit import read_ptx

# Larger than any GPU's L2 cache, so that kernels which stream through it do reach the DRAM.
_FLOATS = 1 << 26
_BLOCK_THREADS = (64, 256, 1024)
_BLOCKS_PER_SM = (0.25, 1, 4, 32)
_TRIPS = (64, 1024)
_BATCH_SECONDS = 0.05
_MOST_BATCH = 512
# Since Ampere, NVML gives the mean of the last second, and updates it ten times a second.
_AVERAGED_SECONDS, _SHORTEST_SECONDS = 1, 0.4


class Collection:
    def __init__(self, index: int, wanted: str | None) -> None:
        self._device = Device(index)
        self.warnings: list[Notice] = []
        self.gpu = self._describe()
        with _nvml_errors():
            pynvml.nvmlInit()
            # CUDA and NVML number their devices differently.
            self._sensor = pynvml.nvmlDeviceGetHandleByPciBusId(self._device.bus_id.encode())
        self._seen_watts = {self._watts()}
        with suppress(pynvml.NVMLError):
            if pynvml.nvmlDeviceGetUtilizationRates(self._sensor).gpu > 5:
                cause = "The GPU is busy, which inflates every reading"
                self.warnings.append(Notice("gpu-busy", cause, "Stop its work"))
        source = Path(shipped("samples"), "cuda", "collect.cu")
        # nvcc's PTX may be too new for the driver, or for an old GPU.
        ptx = read_ptx(source, self.gpu.target, "clang")
        module = parse(ptx, f"{source} as PTX")
        kernels = select_kernels(module, wanted)
        self._device.load(ptx)
        used = {k.name: self._device.resources(k.name) for k in kernels}
        self.runs: list[tuple[Kernel, Launch, int]] = [
            (kernel, launch, trips)
            for launch, trips in self._launches()
            for kernel in analyse(module, kernels, self.gpu, launch, LoopCounts(trips), used)
        ]

    def settles(self, settle_seconds: float, seconds: float) -> bool:
        """Return whether the sensor can follow launches so brief, and warn if it cannot."""
        if settle_seconds >= _AVERAGED_SECONDS and seconds >= _SHORTEST_SECONDS:
            return True
        cause = "NVML is too slow for these times, so each row may show the launch before"
        remedy = f"Give at least --settle {_AVERAGED_SECONDS}s --duration {_SHORTEST_SECONDS}s"
        self.warnings.append(Notice("unsettled", cause, remedy))
        return False

    def rows(self, settle_seconds: float, seconds: float) -> Iterator[dict[str, object]]:
        # Power depends on how many bits switch, so zeros would read low.
        data = np.random.default_rng(0).random(_FLOATS, np.float32).tobytes()
        buffers = [self._device.upload(data) for _ in ("input", "output")]
        for kernel, launch, trips in self.runs:
            arguments: list[c_uint64 | c_uint] = [*buffers, c_uint(_FLOATS - 1), c_uint(trips)]
            function = self._device.function(kernel.symbol)
            start = partial(self._device.start, function, launch, arguments)
            watts = self._measure(start, settle_seconds, seconds)
            # Variants such as `stream<4>` are one program, to be held out together.
            program = kernel.name.partition("(")[0].partition("<")[0].removeprefix("void ")
            yield training_row(self.gpu.name, kernel) | {"program": program, "watts": watts}

    def _measure(
        self, start: Callable[[int], None], settle_seconds: float, seconds: float
    ) -> float:
        """Return the mean watts. Batches of launches keep the GPU busy while the sensor is read."""
        batch = 1
        for span in settle_seconds, seconds:
            readings: list[float] = []
            end = time.monotonic() + span
            while (began := time.monotonic()) < end or not readings:
                start(batch)
                readings.append(self._watts())
                self._device.wait()
                if time.monotonic() - began < _BATCH_SECONDS:
                    batch = min(batch * 2, _MOST_BATCH)
            self._seen_watts.update(readings)
        if len(self._seen_watts) < 2:
            raise Broken(
                f"NVML's reading did not move from {readings[0]:g} W under load",
                "give a longer --settle, or see `nvidia-smi -q -d POWER`",
            )
        return round(statistics.fmean(readings), 2)

    def _watts(self) -> float:
        with _nvml_errors():
            return float(pynvml.nvmlDeviceGetPowerUsage(self._sensor)) / 1e3

    def _launches(self) -> Iterator[tuple[Launch, int]]:
        for row, threads in enumerate(_BLOCK_THREADS):
            for column, per_sm in enumerate(_BLOCKS_PER_SM):
                blocks = max(round(per_sm * self.gpu.multiprocessors), 1)
                yield Launch((blocks, 1, 1), (threads, 1, 1)), _TRIPS[(row + column) % len(_TRIPS)]

    def _describe(self) -> Gpu:
        device, table = self._device, read_gpus()
        known = table.gpus.get(key(device.name))
        if known and known.multiprocessors == device.multiprocessors:
            return known
        if device.capability not in table.architectures:
            raise Absent(
                f"the {device.name} has the unknown capability {device.capability}",
                f"add it under `architectures` in {user_path()}",
            )
        advice = (
            f"To predict for the {device.name}, add it to {user_path()} with the capability "
            f"{device.capability} and {device.multiprocessors} multiprocessors"
        )
        self.warnings.append(Notice("unknown-gpu", advice))
        architecture = table.architectures[device.capability]
        return Gpu(device.name, device.capability, architecture, device.multiprocessors, 0, 0)


@contextmanager
def _nvml_errors() -> Iterator[None]:
    try:
        yield
    except pynvml.NVMLError as error:
        raise Broken(
            f"NVML cannot read this GPU's power (error {error.value})",
            "see `nvidia-smi -q -d POWER`",
        ) from error
