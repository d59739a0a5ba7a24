"""Answers the sample decoder's questions about how to unwind."""

from contextlib import suppress
from functools import lru_cache

from greencc.base.errors import GreenccError
from greencc.binary.elf import Elf
from greencc.binary.symbols import Symbols
from greencc.binary.unwind import (
    BY_FRAME_POINTER,
    BY_STACK_POINTER,
    OUTERMOST,
    Rule,
    UnwindTable,
    direct_callee,
)
from greencc.binary.vdso import own_frameless_bytes

GO_ROOTS = {"runtime.goexit", "runtime.mstart", "runtime.rt0_go"}
_ENTRY_BYTES = 64
_symbols = lru_cache(8)(Symbols)


def unwind_rule(path: str, inode: int, offset: int) -> Rule:
    """The rule at a file offset, with the addresses in it as offsets too."""
    if opened := _open(path, inode):
        elf, table = opened
        if (address := elf.address_at(offset)) is not None:
            if rule := table.rule(address):
                callee = direct_callee(elf, address)
                callee = max(callee + offset - address, 0) if callee else 0
                return rule._replace(start=rule.start + offset - address, callee=callee)
            # The loader's entry point has no rule, and a fiber returns to a function's very start.
            if (elf.entry and 0 <= address - elf.entry < _ENTRY_BYTES) or table.find(address + 1):
                return Rule(OUTERMOST, 0, 0, 0, offset)
            if ".gopclntab" in elf.sections and _is_go_root(elf, address):
                return Rule(OUTERMOST, 0, 0, 0, offset)
    return _by_frame_pointer(offset)  # most generated code keeps one


def vdso_rule(offset: int) -> Rule:
    if offset < own_frameless_bytes():
        return Rule(BY_STACK_POINTER, 0, 0, 0, offset)
    return _by_frame_pointer(offset)


def _by_frame_pointer(offset: int) -> Rule:
    return Rule(BY_FRAME_POINTER, 16, -8, -16, offset)


def _is_go_root(elf: Elf, address: int) -> bool:
    """Go has no unwind rule to say so."""
    extent = _symbols(elf).find(address)
    return bool(extent and (extent.symbol or "").removesuffix(".abi0") in GO_ROOTS)


@lru_cache(256)
def _open(path: str, inode: int) -> tuple[Elf, UnwindTable] | None:
    with suppress(GreenccError):
        if path.startswith("/"):
            return (elf := Elf(path)), UnwindTable(elf)
    return None
