"""How to leave the kernel's vDSO on AArch64, where it has no unwind rules."""

import ctypes
import os
import re
from functools import cache

from greencc.base.processes import process_file

# A signal handler returns to "mov x8, #139; svc #0", and so seems called by the word before that.
_SIGNAL_RETURN = bytes.fromhex("681180d2 010000d4")
_SAVE_MASK, _SAVES_FRAME = 0xFE407FFF, 0xA8007BFD  # stp x29, x30, [sp, ...], with any indexing


def frameless_bytes(image: bytes) -> int:
    """Return how far into an AArch64 vDSO no function has a frame. Its clock calls come first."""
    for at in range(0, len(image), 4):
        saves = int.from_bytes(image[at : at + 4], "little") & _SAVE_MASK == _SAVES_FRAME
        if saves or image.startswith(_SIGNAL_RETURN, at + 4):
            return at
    return 0


@cache
def own_frameless_bytes() -> int:
    """For the running kernel, which gives every process the same vDSO."""
    if os.uname().machine != "aarch64":
        return 0
    span = re.search(rb"(?m)^(\w+)-(\w+) r.x.* \[vdso\]$", process_file(os.getpid(), "maps"))
    if not span:
        return 0
    start, end = int(span[1], 16), int(span[2], 16)
    return frameless_bytes(ctypes.string_at(start, end - start))
