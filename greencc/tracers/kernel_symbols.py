"""Names the running kernel's functions, from /proc/kallsyms."""

from collections.abc import Collection
from pathlib import Path

import numpy as np

from greencc.base.arrays import appended
from greencc.base.errors import Denied
from greencc.meters.access import ALL_PERF_EVENTS
from greencc.meters.sysfs import number

KALLSYMS = Path("/proc/kallsyms")
_DIGITS = 16  # a line is "ADDRESS TYPE NAME", and then a module's name in brackets
_CODE_TYPES = b"tTwW"
# The file gives no sizes, and does not list all generated code.
_LARGEST_FUNCTION_BYTES = 1 << 17


def kernel_names(addresses: Collection[int], listing: Path = KALLSYMS) -> dict[int, str]:
    """Return the function at each address that lies in one. Raises Denied."""
    try:
        text = listing.read_bytes()
    except OSError as error:
        raise Denied(f"{listing} cannot be read ({error.strerror})") from error
    characters = np.frombuffer(text, np.uint8)
    ends = np.flatnonzero(characters == ord("\n"))
    starts = appended(0, ends + 1)[:-1]
    starts = starts[ends - starts > _DIGITS + 3]
    # Hexadecimal numbers of one length sort as text.
    lines = np.ndarray(max(len(text) - _DIGITS, 0), f"S{_DIGITS}", text, strides=(1,))[starts]
    order = lines.argsort(kind="stable")
    lines, starts = lines[order], starts[order]
    if not len(lines) or not lines[-1].strip(b"0"):
        if number(Path("/proc/sys/kernel/kptr_restrict")) == 2:
            raise Denied(f"kernel.kptr_restrict=2 hides the addresses in {listing} from everyone")
        raise Denied(f"{listing} hides its addresses", ALL_PERF_EVENTS)

    def name_at(address: int) -> str | None:
        end = int(lines.searchsorted(b"%016x" % address, "right"))
        if not end or address - int(lines[end - 1], 16) >= _LARGEST_FUNCTION_BYTES:
            return None
        aliases = starts[lines.searchsorted(lines[end - 1]) : end] + _DIGITS + 1
        fields = (text[at : text.index(b"\n", at)].split() for at in aliases.tolist())
        names = [name for kind, name, *_ in fields if kind in _CODE_TYPES]
        plainest = min(names, key=lambda n: (len(n) - len(n.lstrip(b"_")), -len(n)), default=b"")
        return plainest.decode(errors="replace")

    return {address: name for address in addresses if (name := name_at(address))}
