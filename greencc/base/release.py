"""This release's version, and where it works.

`setup.py` runs this file by itself, so it imports nothing of ours.
"""

import os
import sys

__version__ = "0.1.0"


def refusal() -> str | None:
    """One line, if this platform is unsupported."""
    if sys.platform != "linux":
        found = {"darwin": "macOS", "win32": "Windows"}.get(sys.platform, sys.platform)
        remedy = "use a Linux virtual machine or container"
    elif (machine := os.uname().machine) not in ("x86_64", "aarch64"):
        found, remedy = machine, "use a machine with one of those"
    elif sys.maxsize < 2**32:
        found, remedy = "a 32-bit Python", "use a 64-bit one"
    else:
        return None
    return f"greencc needs 64-bit Linux on x86-64 or AArch64, and this is {found}; {remedy}"
