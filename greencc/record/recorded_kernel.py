"""Names the functions of the kernel on which perf made a recording."""

import os
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from greencc.base.errors import Absent, Denied
from greencc.binary.debug_files import in_perfs_cache
from greencc.tracers.kernel_symbols import KALLSYMS, kernel_names

_NOTES = Path("/sys/kernel/notes")  # which hold the running kernel's build id


def recorded_kernel_names(
    build_id: str | None, anchor: tuple[str, int] | None, addresses: Collection[int]
) -> dict[int, str]:
    """`anchor` is a symbol and its recorded address, since each boot moves the kernel.

    Modules and generated code move by themselves, so only the kernel's own code is named.
    """
    if not (build_id and anchor and anchor[1]):
        raise Absent("perf recorded no build id or no address for it", "record as root, to a file")
    listing = _listing(build_id)
    text = listing.read_bytes()
    shift = _address(text, anchor[0], listing) - anchor[1]
    start, end = (_address(text, symbol, listing) for symbol in ("_stext", "_etext"))
    moved = [address + shift for address in addresses if start <= address + shift < end]
    return {address - shift: name for address, name in kernel_names(moved, listing).items()}


def _listing(build_id: str) -> Path:
    if os.access(kept := in_perfs_cache(build_id, "kallsyms"), os.R_OK):
        return Path(kept)
    with suppress(OSError):
        if bytes.fromhex(build_id) in _NOTES.read_bytes() and os.access(KALLSYMS, os.R_OK):
            return KALLSYMS
    raise Absent(
        "it is not the running kernel, and perf's cache has no list of its symbols",
        "unpack the output of `perf archive` into ~/.debug",
    )


def _address(text: bytes, symbol: str, listing: Path) -> int:
    found = re.search(rb"^([0-9a-f]{16}) . %b$" % re.escape(os.fsencode(symbol)), text, re.M)
    if not found or not int(found[1], 16):
        raise Denied(f"{listing} hides its addresses", "record and import as root")
    return int(found[1], 16)
