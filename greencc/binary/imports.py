"""Names the functions that a file calls through its PLT stubs and GOT slots."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from greencc.binary.elf import RELOCATION, Elf, records
from greencc.binary.symbols import FUNCTION_TYPES, PLT_SECTIONS, SYMBOL

_SLOT_RELOCATIONS = {"x86-64": (6, 7), "aarch64": (1025, 1026)}  # GLOB_DAT and JUMP_SLOT
# `jmp [rip + slot]`, after an `endbr64`, mold's `mov r11d` or a `bnd` prefix.
_X86_STUB = re.compile(rb"(?:\xf3\x0f\x1e\xfa)?(?:\x41\xbb....)?\xf2?\xff\x25(....)", re.DOTALL)
_X86_STUB_ALIGNMENT = 8
_BTI_C = 0xD503245F


class Import(NamedTuple):
    address: int
    """Of a stub, or of a slot that is called with no stub."""
    symbol: str
    definition: int | None
    """The function's address, if it is in this same file."""


def imports(elf: Elf) -> Iterator[Import]:
    symbols, names = records(elf.section(".dynsym"), SYMBOL), elf.section(".dynstr")
    rows = np.concatenate([records(elf.section(f".rela.{s}"), RELOCATION) for s in ("plt", "dyn")])
    rows = rows[np.isin(rows["type"], _SLOT_RELOCATIONS[elf.isa]) & (rows["symbol"] < len(symbols))]
    find_stubs = _x86_stubs if elf.isa == "x86-64" else _aarch64_stubs
    stubs = {
        slot: stub
        for name in PLT_SECTIONS
        if name in elf.sections
        for stub, slot in find_stubs(elf.section(name), elf.sections[name].address)
    }
    wanted = symbols[rows["symbol"]].tolist()
    for slot, (name, info, _, section, address, _) in zip(
        rows["address"].tolist(), wanted, strict=True
    ):
        if (slot in stubs or info & 15 in FUNCTION_TYPES) and max(slot, address) < 2**62:
            symbol = names[name : names.find(b"\0", name)].decode("utf-8", "backslashreplace")
            yield Import(stubs.get(slot, slot) % 2**62, symbol, address if section else None)


def _x86_stubs(code: bytes, start: int) -> Iterator[tuple[int, int]]:
    """Yield the address of each stub, and of the slot that it jumps through."""
    for offset in range(0, len(code), _X86_STUB_ALIGNMENT):
        if found := _X86_STUB.match(code, offset):
            distance = int.from_bytes(found[1], "little", signed=True)
            yield start + offset, start + found.end() + distance


def _aarch64_stubs(code: bytes, start: int) -> Iterator[tuple[int, int]]:
    """A stub starts with `adrp x16, page` and `ldr x17, [x16, offset]`, or a `bti c` before."""
    words = records(code, np.dtype("<u4")).tolist()
    for index, (adrp, ldr) in enumerate(pairwise(words)):
        if adrp & 0x9F00001F == 0x90000010 and ldr & 0xFFC003FF == 0xF9400211:
            pages = (adrp >> 5 & 0x7FFFF) << 2 | adrp >> 29 & 3
            pages -= pages >> 20 << 21
            here = start + 4 * index
            slot = ((here >> 12) + pages << 12) + (ldr >> 10 & 0xFFF) * 8
            yield here - 4 * (index > 0 and words[index - 1] == _BTI_C), slot
