"""The instructions of many functions of one file, as columns."""

import ctypes
from collections.abc import Callable
from copy import copy
from functools import cache

import capstone
import numpy as np

from greencc.base.arrays import Strings
from greencc.binary import aarch64, x86_64
from greencc.binary.costs import load_costs
from greencc.binary.elf import Elf
from greencc.binary.instructions import Instruction, Isa
from greencc.core.disassembly import disassemble

READERS: dict[str, Isa] = {"x86-64": x86_64, "aarch64": aarch64}
_COLUMNS = ("address", "size", "form", "text", "target", "picojoules", "probe", "position")


class Disassembly:
    """Each array is by instruction, one function after another.

    A `position` is an address as it would be if the functions lay end to end, so it only rises,
    even where their extents overlap.
    """

    def __init__(self, elf: Elf, starts: np.ndarray, sizes: np.ndarray) -> None:
        self.isa, self.starts = READERS[elf.isa], starts
        offsets, self.sizes = elf.offsets_of(starts, sizes)
        found = disassemble(_capstone(elf.isa)[0], elf.bytes_at, starts, offsets, self.sizes)
        self.first, self.address, self.size, self.form, self.text, self.target = found[:6]
        """Each function's first instruction, and one more for the end."""
        self.forms, self.texts = found[6], Strings(found[7])
        """A form is a mnemonic, and operands whose constants are 0."""
        self.picojoules = self.by_form(load_costs(elf.isa).picojoules, np.int32)
        self.probe = np.zeros(len(self.address), bool)
        self._shifts = self.sizes.cumsum() - self.sizes - starts
        self.position = self.address + self._shifts.repeat(np.diff(self.first))

    def __len__(self) -> int:
        return len(self.address)

    def by_form(self, value: Callable[[str, str], int], kind: type = bool) -> np.ndarray:
        """Return, for each instruction, what a function makes of its mnemonic and operands."""
        values: np.ndarray = np.array([value(*form) for form in self.forms], kind)[self.form]
        return values

    def index_from(self, functions: np.ndarray, addresses: np.ndarray) -> np.ndarray:
        """Return the first instruction at or after each address, or else its function's end."""
        starts = self.starts[functions]
        inside = addresses.clip(starts, starts + self.sizes[functions])
        found: np.ndarray = self.position.searchsorted(inside + self._shifts[functions])
        return found

    def index_at(self, functions: np.ndarray, addresses: np.ndarray) -> np.ndarray:
        """Return the instruction that holds each address."""
        before = self.index_from(functions, addresses + 1) - 1
        found: np.ndarray = np.maximum(before, self.first[functions])
        return found

    def index_of(self, functions: np.ndarray, addresses: np.ndarray) -> np.ndarray:
        """Return the instruction of each function that starts at an address, or -1."""
        found = self.index_at(functions, addresses)
        return np.where(self.address[found] == addresses, found, -1)

    def function_of(self, indexes: np.ndarray) -> np.ndarray:
        found: np.ndarray = self.first.searchsorted(indexes, "right") - 1
        return found

    def without(self, indexes: np.ndarray) -> "Disassembly":
        rest, kept = copy(self), np.ones(len(self), bool)
        kept[indexes] = False
        rest.first = self.first - np.flatnonzero(~kept).searchsorted(self.first)
        for name in _COLUMNS:
            setattr(rest, name, getattr(self, name)[kept])
        return rest

    def rows(self, span: slice | np.ndarray) -> list[Instruction]:
        """Return some instructions as objects."""
        forms = self.forms
        columns = (self.address, self.size, self.form, self.picojoules, self.probe, self.text)
        codes = self.text[span].tolist()
        texts = {code: self.texts[code] for code in set(codes)}
        return [
            Instruction(
                address,
                size,
                mnemonic := forms[form][0],
                texts[text][len(mnemonic) + 1 :],
                picojoules,
                probe,
            )
            for address, size, form, picojoules, probe, text in zip(
                *(column[span].tolist() for column in columns),
                strict=True,
            )
        ]


@cache
def _capstone(
    isa: str,
) -> tuple[tuple[int, int, int, tuple[int, int], Callable[[bytes], int]], object]:
    """Return what the core needs to call capstone, and the memory that capstone writes into."""
    reader, layout = READERS[isa], capstone._cs_insn
    step, room = ctypes.cast(capstone._cs.cs_disasm_iter, ctypes.c_void_p).value or 0, layout()
    offsets, handle = (layout.mnemonic.offset, layout.op_str.offset), reader.DISASSEMBLER.csh.value
    return (step, handle, ctypes.addressof(room), offsets, reader.unknown_size), room
