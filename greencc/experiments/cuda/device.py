"""Runs kernels on a GPU through the CUDA driver's library, so that no toolkit is needed."""

import ctypes
from collections.abc import Sequence
from ctypes import byref, c_int, c_size_t, c_uint, c_uint64, c_void_p

from greencc.base.errors import Absent, Broken
from greencc.experiments.cuda.launch import Launch
from greencc.experiments.cuda.toolkit import Resources

_LIBRARY = "libcuda.so.1"
_NO_GPU = "`cuda collect` needs an NVIDIA GPU, so run it on a machine with one"
# From cuda.h.
_NO_DEVICE, _INVALID_DEVICE = 100, 101
_MULTIPROCESSORS, _CAPABILITY_MAJOR, _CAPABILITY_MINOR = 16, 75, 76
_SHARED_BYTES, _REGISTERS = 1, 4
_REMEDIES = {
    _NO_DEVICE: _NO_GPU,
    _INVALID_DEVICE: "give --device one of those that `nvidia-smi -L` lists",
}


class Device:
    """One GPU. What it allocates is freed when the process ends."""

    def __init__(self, index: int) -> None:
        try:
            self._library = ctypes.CDLL(_LIBRARY)
        except OSError as error:
            raise Absent(f"there is no NVIDIA driver ({_LIBRARY})", _NO_GPU) from error
        self._handle, self._module = c_int(), c_void_p()
        self._call("cuInit", 0)
        self._call("cuDeviceGet", byref(self._handle), index)
        self.name = self._text("cuDeviceGetName")
        self.bus_id = self._text("cuDeviceGetPCIBusId")
        self.multiprocessors, major, minor = (
            self._attribute("cuDeviceGetAttribute", attribute, self._handle)
            for attribute in (_MULTIPROCESSORS, _CAPABILITY_MAJOR, _CAPABILITY_MINOR)
        )
        self.capability = f"{major}.{minor}"

    def load(self, ptx: str) -> None:
        context = c_void_p()
        self._call("cuDevicePrimaryCtxRetain", byref(context), self._handle)
        self._call("cuCtxSetCurrent", context)
        self._call("cuModuleLoadData", byref(self._module), ptx.encode())

    def function(self, symbol: str) -> c_void_p:
        function = c_void_p()
        self._call("cuModuleGetFunction", byref(function), self._module, symbol.encode())
        return function

    def resources(self, symbol: str) -> Resources:
        registers, shared_bytes = (
            self._attribute("cuFuncGetAttribute", attribute, self.function(symbol))
            for attribute in (_REGISTERS, _SHARED_BYTES)
        )
        return Resources(registers, shared_bytes, "driver")

    def upload(self, data: bytes) -> c_uint64:
        address = c_uint64()
        self._call("cuMemAlloc_v2", byref(address), c_size_t(len(data)))
        self._call("cuMemcpyHtoD_v2", address, data, c_size_t(len(data)))
        return address

    def start(
        self, function: c_void_p, launch: Launch, arguments: Sequence[c_uint64 | c_uint], times: int
    ) -> None:
        pointers = (c_void_p * len(arguments))(*map(ctypes.addressof, arguments))
        shape = (*launch.grid, *launch.block, launch.dynamic_shared_bytes)
        for _ in range(times):
            self._call("cuLaunchKernel", function, *shape, None, pointers, None)

    def wait(self) -> None:
        self._call("cuCtxSynchronize")

    def _text(self, query: str) -> str:
        text = ctypes.create_string_buffer(256)
        self._call(query, text, len(text), self._handle)
        return text.value.decode(errors="replace")

    def _attribute(self, query: str, attribute: int, owner: c_int | c_void_p) -> int:
        value = c_int()
        self._call(query, byref(value), attribute, owner)
        return value.value

    def _call(self, name: str, *arguments: object) -> None:
        if status := getattr(self._library, name)(*arguments):
            words = ctypes.c_char_p()
            self._library.cuGetErrorName(status, byref(words))
            cause = (words.value or b"").decode() or f"error {status}"
            remedy = _REMEDIES.get(status, "see what `nvidia-smi` says")
            raise Broken(f"the CUDA driver's {name} fails with {cause}", remedy)
