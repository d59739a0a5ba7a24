"""Holds greencc's signals during a run, and tells which of them the program did not get too."""

import ctypes
import os
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

INTERRUPTS = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM}
FORWARDED = {*INTERRUPTS, signal.SIGALRM, signal.SIGUSR1, signal.SIGUSR2, signal.SIGXCPU}
_WATCHED = {*FORWARDED, signal.SIGCHLD, signal.SIGIO}
_FROM_KERNEL = 0x80  # SI_KERNEL
_LIBC = ctypes.CDLL(None)


class Sent(NamedTuple):
    si_signo: int
    si_code: int
    si_pid: int


def _wait_for_signal(seconds: float) -> Sent | None:
    """`signal.sigtimedwait` returns stack garbage if Ctrl-Z lasts past its deadline."""
    mask = (ctypes.c_ulong * 16)(sum(1 << number - 1 for number in _WATCHED))
    timeout = (ctypes.c_long * 2)(*divmod(int(seconds * 1e9), 10**9))
    info = (ctypes.c_int * 32)()
    if _LIBC.sigtimedwait(mask, info, timeout) < 0:
        return None
    return Sent(info[0], info[2], info[4])


class Signals:
    """Leaves signals to the target's `wait` until it is closed. Start threads after making it.

    A signal does not say whether it was sent to a process or to its group.
    So an idle witness stands in the group with the signals blocked, and shows what came to it.
    """

    def __init__(self) -> None:
        self.mask = set(signal.pthread_sigmask(signal.SIG_BLOCK, _WATCHED))
        """As it was before they were held."""
        self.interrupted = False
        """greencc was asked to stop, whatever the program made of that."""
        self._witness: subprocess.Popen[bytes] | None = None
        self._replace_witness()

    def take(self, seconds: float) -> Sent | None:
        sent = _wait_for_signal(seconds)
        self.interrupted |= bool(sent and sent.si_signo in INTERRUPTS)
        return sent

    def reached(self, sent: Sent, pid: int) -> bool:
        """Whether a process got this signal as well."""
        to_group = sent.si_code == _FROM_KERNEL
        if self._witness:
            time.sleep(0.002)  # a group's members are signalled one by one
            with suppress(OSError, IndexError):
                status = Path(f"/proc/{self._witness.pid}/status").read_text()
                to_group = bool(
                    int(status.split("ShdPnd:")[1].split()[0], 16) >> sent.si_signo - 1 & 1
                )
            if to_group:
                self._replace_witness()
        return to_group and os.getpgid(pid) == os.getpgrp()

    def close(self) -> None:
        self._dismiss_witness()
        # One that came too late for the program must not cost the profile.
        while self.take(0):
            pass
        signal.pthread_sigmask(signal.SIG_SETMASK, self.mask)

    def _replace_witness(self) -> None:
        self._dismiss_witness()
        with suppress(OSError):
            quiet = subprocess.DEVNULL
            self._witness = subprocess.Popen(
                ["/bin/cat"], stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, env={}
            )

    def _dismiss_witness(self) -> None:
        if witness := self._witness:
            self._witness = None
            with witness:
                witness.kill()
