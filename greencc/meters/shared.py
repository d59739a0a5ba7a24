"""Lets one user's processes on a machine share the readings of a slow sensor."""

import fcntl
import os
import struct
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress

from greencc.base.errors import Broken
from greencc.base.paths import spare_cache_dir

_READING = struct.Struct("qd")  # when it was taken, and its value
_FAILED = -1.0


def shared_reading(name: str, read: Callable[[], float], fresh_ns: int) -> float:
    """Return a reading that is under `fresh_ns` old, or else take one. Raises Unavailable."""
    with ExitStack() as stack:
        try:
            # The user's own cache is often on a file server, where locks are slow or missing.
            folder = spare_cache_dir(tempfile.gettempdir(), "readings")
            path = os.path.join(folder, f"{os.uname().nodename}-{name}")
            stack.callback(os.close, file := os.open(path, os.O_RDWR | os.O_CREAT, 0o600))
            fcntl.flock(file, fcntl.LOCK_EX)
            taken_ns, value = _READING.unpack(
                os.read(file, _READING.size).ljust(_READING.size, b"\0")
            )
        except OSError:
            return read()
        if 0 <= time.time_ns() - taken_ns < fresh_ns:
            # A failure is shared too, or each process in turn would wait for a hung sensor.
            if value == _FAILED:
                raise Broken(f"another rank could not read {name}", "see `greencc doctor`")
            return float(value)
        value = _FAILED
        try:
            return (value := read())
        finally:
            with suppress(OSError):
                os.pwrite(file, _READING.pack(time.time_ns(), value), 0)
