"""Answers the sample decoder's questions about how to unwind."""

from contextlib import suppress
from functools import lru_cache

from greencc.base.errors import GreenccError
from greencc.binary.elf import Elf
from greencc.binary.unwind import BY_FRAME_POINTER, Rule, UnwindTable


def unwind_rule(path: str, inode: int, offset: int) -> Rule:
    """The rule at a file offset, with the function's start as an offset too."""
    if opened := _open(path, inode):
        elf, table = opened
        address = elf.address_at(offset)
        if address is not None and (rule := table.rule(address)):
            return rule._replace(start=rule.start + offset - address)
    # The vDSO and most generated code keep a frame pointer.
    return Rule(BY_FRAME_POINTER, 16, -8, -16, offset)


@lru_cache(256)
def _open(path: str, inode: int) -> tuple[Elf, UnwindTable] | None:
    with suppress(GreenccError):
        if path.startswith("/"):
            return (elf := Elf(path)), UnwindTable(elf)
    return None
