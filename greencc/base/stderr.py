"""Keeps the end of a program's stderr, to show if the program fails."""

import ctypes
import fcntl
import os
import sys
from contextlib import suppress

from greencc.base.words import printable

MOST_LINES = 20
_TAIL_BYTES = 4096
_SLACK_BYTES = 1 << 20
_PUNCH_HOLE = 3  # FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE


class StderrTail:
    """A file in memory. Unlike a pipe, it never blocks, and no reader works during the run."""

    def __init__(self) -> None:
        self.descriptor = os.memfd_create("stderr", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
        fcntl.fcntl(self.descriptor, fcntl.F_SETFL, os.O_APPEND)

    def trim(self) -> bool:
        """Free all but the end, if much was written since the last time. Return whether it was."""
        status = os.fstat(self.descriptor)
        if status.st_blocks * 512 < _SLACK_BYTES:
            return False
        # A hole loses nothing that is being written at this moment, as truncating may.
        span = ctypes.c_int64(0), ctypes.c_int64(status.st_size - _TAIL_BYTES)
        if ctypes.CDLL(None).fallocate(self.descriptor, _PUNCH_HOLE, *span):
            os.ftruncate(self.descriptor, 0)
        return True

    def show(self) -> None:
        """Print the last lines, if there are any."""
        start = max(os.fstat(self.descriptor).st_size - _TAIL_BYTES, 0)
        text = os.pread(self.descriptor, _TAIL_BYTES, start).decode(errors="backslashreplace")
        if not (lines := text.rstrip().splitlines()):
            return
        if os.isatty(2):
            print("\r\x1b[K", end="", file=sys.stderr)  # over the count of runs
        if start or len(lines) > MOST_LINES:
            print("greencc: the program's stderr ended with:", file=sys.stderr)
        for line in lines[-MOST_LINES:]:
            print(printable(line.expandtabs()), file=sys.stderr)

    def close(self) -> None:
        """A daemon that the program left keeps the file, so it may grow no further."""
        with suppress(OSError):
            fcntl.fcntl(self.descriptor, fcntl.F_ADD_SEALS, fcntl.F_SEAL_GROW)
            os.ftruncate(self.descriptor, 0)
        os.close(self.descriptor)
