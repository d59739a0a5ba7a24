"""How to step from a frame to its caller's, from .eh_frame (DWARF 5 section 6.4, and the LSB).

pyelftools reads a whole section or nothing. A recorder needs a few entries, and at once.
"""

from bisect import bisect_right
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from greencc.binary.elf import Elf, records

# Version 1 with the encodings that every linker writes: 4-byte offsets from the header.
_INDEX_HEADER = bytes([1, 0x1B, 0x03, 0x3B])
_STACK_AND_FRAME_POINTER = {"x86-64": (7, 6), "aarch64": (31, 29)}
_LARGEST_FRAME_BYTES = 1 << 48

BY_STACK_POINTER, BY_FRAME_POINTER, OUTERMOST, UNSUPPORTED, SIGNAL_FRAME = range(5)


class Rule(NamedTuple):
    """Offsets are from the caller's stack pointer; 0 means that the register still holds it."""

    kind: int
    frame_size: int
    """From the pointer that `kind` names to the caller's stack pointer."""
    return_offset: int
    frame_pointer_offset: int
    start: int
    """The function's address."""
    callee: int = 0
    """The target of the direct call that ends with this byte, if one does."""


def direct_callee(elf: Elf, last_byte: int) -> int | None:
    """Return the target of the call instruction that ends at an address, if it names one."""
    code = elf.read(last_byte - 4, 5)
    if elf.isa == "x86-64":
        distance = int.from_bytes(code[1:], "little", signed=True)
        return last_byte + 1 + distance if code[:1] == b"\xe8" else None
    word = int.from_bytes(code[1:], "little")  # BL has six bits, and a signed count of words
    words = (word & 0x1FFFFFF) - (word & 0x2000000)
    return last_byte - 3 + 4 * words if word >> 26 == 0b100101 else None


@dataclass(slots=True)
class _State:
    base: int | None = None
    frame_size: int = 0
    return_offset: int | None = 0
    frame_pointer_offset: int = 0

    def row(self) -> "_Row":
        return self.base, self.frame_size, self.return_offset, self.frame_pointer_offset


_Row = tuple[int | None, int, int | None, int]
"""A state's fields. Few of a function's rows are ever asked for, so they are kept as this."""


class _Reader:
    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 0

    def fixed(self, size: int) -> int:
        self.at += size
        return int.from_bytes(self.data[self.at - size : self.at], "little")

    def leb(self, signed: bool = False) -> int:
        value = shift = 0
        while True:
            byte = self.data[self.at] if self.at < len(self.data) else 0
            self.at += 1
            value, shift = value | (byte & 127) << shift, shift + 7
            if byte < 128 or shift > 64:
                return value - (1 << shift) if signed and byte & 64 else value

    def skip_block(self) -> None:
        size = self.leb()
        self.at += size


class UnwindTable:
    def __init__(self, elf: Elf) -> None:
        self._elf = elf
        index = elf.section(".eh_frame_hdr")
        pairs = records(index[12:] if index.startswith(_INDEX_HEADER) else b"", np.dtype("2<i4"))
        base = elf.sections[".eh_frame_hdr"].address if len(pairs) else 0
        # A damaged header may give any address. No code lies in the upper half.
        self._starts, self._entries = pairs.T.astype(np.int64, order="C") + base % 2**62
        self._decoded: dict[int, tuple[list[int], list[_Row] | None]] = {}

    def rule(self, address: int) -> Rule | None:
        if not (found := self.find(address)):
            return None
        start, _, entry = found
        if entry not in self._decoded:
            self._decoded[entry] = self._decode(start, entry)
        places, rows = self._decoded[entry]
        if rows is None:
            return Rule(SIGNAL_FRAME, 0, 0, 0, start)
        base, frame_size, return_offset, frame_pointer_offset = rows[
            bisect_right(places, address) - 1
        ]
        if (
            max(abs(frame_size), abs(return_offset or 0), abs(frame_pointer_offset))
            > _LARGEST_FRAME_BYTES
        ):
            return Rule(UNSUPPORTED, 0, 0, 0, start)
        pointers = _STACK_AND_FRAME_POINTER[self._elf.isa]
        kind = pointers.index(base) if base in pointers else UNSUPPORTED
        kind = OUTERMOST if return_offset is None else kind
        return Rule(kind, frame_size, return_offset or 0, frame_pointer_offset, start)

    def find(self, address: int) -> tuple[int, int, int] | None:
        """Return the start and size of the function at an address, and where its entry is."""
        index = int(self._starts.searchsorted(address, "right")) - 1
        if index < 0:
            return None
        start, entry = int(self._starts[index]), int(self._entries[index])
        # An entry starts with its length, the distance back to its parent, an address and a size.
        size = int.from_bytes(self._elf.read(entry + 12, 4), "little")
        return (start, size, entry) if 0 <= start <= address < start + size else None

    def _entry(self, address: int) -> _Reader:
        length = int.from_bytes(self._elf.read(address, 4), "little")
        return _Reader(self._elf.read(address + 4, min(length, 1 << 20)))

    def _decode(self, start: int, address: int) -> tuple[list[int], list[_Row] | None]:
        """Return where each row starts, and the rows. A signal's frame has none."""
        own = self._entry(address)
        parent = self._entry(address + 4 - own.fixed(4))
        own.at += 8
        augmentation = parent.data[5:].partition(b"\0")[0]
        if b"S" in augmentation and self._elf.isa == "x86-64":
            return [], None
        parent.at = 6 + len(augmentation)
        machine = _Machine(self._elf.isa, start, parent.leb(), parent.leb(True), parent.leb())
        if augmentation.startswith(b"z"):
            parent.skip_block()
            own.skip_block()
        machine.run(parent)
        machine.initial = _State(*machine.state.row())
        machine.run(own)
        machine.advance(0)
        return machine.places, machine.rows


class _Machine:
    """Runs call-frame instructions, following only the registers that unwinding needs."""

    def __init__(self, isa: str, start: int, code_unit: int, data_unit: int, link: int) -> None:
        self._pointers = _STACK_AND_FRAME_POINTER[isa]
        self._address = start
        self._code_unit, self._data_unit, self._link = code_unit, data_unit, link
        self._remembered: list[_Row] = []
        self.state = self.initial = _State()
        self.places: list[int] = []
        self.rows: list[_Row] = []

    def advance(self, units: int) -> None:
        self.places.append(self._address)
        self.rows.append(self.state.row())
        self._address += units * self._code_unit

    def _saved(self, register: int, offset: int | None) -> None:
        if register == self._link:
            self.state.return_offset = offset
        elif register == self._pointers[1]:
            self.state.frame_pointer_offset = offset or 0

    def _restore(self, register: int) -> None:
        self._saved(register, self.initial.return_offset if register == self._link else 0)

    def run(self, code: _Reader) -> None:
        while code.at < len(code.data):
            operation, state = code.data[code.at], self.state
            code.at += 1
            match operation >> 6, operation & 63:
                case 0, 14:  # def_cfa_offset, which is the commonest
                    state.frame_size = code.leb()
                case 0, 0:  # padding
                    pass
                case 1, units:
                    self.advance(units)
                case 2, register:
                    self._saved(register, code.leb() * self._data_unit)
                case 3, register:
                    self._restore(register)
                case _, 2 | 3 | 4:  # advance_loc1, 2 and 4
                    self.advance(code.fixed(1 << operation - 2))
                case _, 5 | 17:  # offset_extended, and its signed form
                    self._saved(code.leb(), code.leb(operation == 17) * self._data_unit)
                case _, 6 | 8:  # restore_extended, same_value
                    self._restore(code.leb())
                case _, 7:  # undefined
                    self._saved(code.leb(), None)
                case _, 10:
                    self._remembered.append(state.row())
                case _, 11 if self._remembered:
                    self.state = _State(*self._remembered.pop())
                case _, 12:  # def_cfa
                    state.base, state.frame_size = code.leb(), code.leb()
                case _, 13:
                    state.base = code.leb()
                case _, 18:  # def_cfa_sf
                    state.base, state.frame_size = code.leb(), code.leb(True) * self._data_unit
                case _, 19:
                    state.frame_size = code.leb(True) * self._data_unit
                case _, 15:  # def_cfa_expression
                    # A PLT's starts "rsp + 8, rip", and adds more only while a name is being bound.
                    in_plt = code.data[code.at + 1 : code.at + 4] == b"\x77\x08\x80"
                    state.base, state.frame_size = self._pointers[0] if in_plt else None, 8
                    code.skip_block()
                case _, 16 | 22:  # a register's expression
                    code.leb()
                    code.skip_block()
                case _, 9 | 20 | 21:  # rules of two operands, for registers that do not matter
                    code.leb()
                    code.leb()
                case _, 46:  # GNU_args_size
                    code.leb()
