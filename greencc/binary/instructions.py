"""Machine instructions, and what a reader of control flow needs from each instruction set."""

import re
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto
from typing import Any, Protocol

from greencc.binary.elf import Elf


class Transfer(IntEnum):
    """How an instruction passes control on. cython_core/graphs.pyx has the same numbers."""

    NEXT = auto()
    BRANCH = auto()
    JUMP = auto()
    INDIRECT_JUMP = auto()
    CALL = auto()
    RETURN = auto()
    TRAP = auto()


FALLS_THROUGH = (Transfer.NEXT, Transfer.BRANCH, Transfer.CALL)


@dataclass(slots=True)
class Instruction:
    address: int
    size: int
    mnemonic: str
    operands: str
    picojoules: int
    probe: bool = False
    """It is there only because the function is instrumented."""

    @property
    def text(self) -> str:
        return f"{self.mnemonic} {self.operands}".rstrip()


Decoded = tuple[int, int, str, str]
"""Address, size, mnemonic and operands."""


class Isa(Protocol):
    DISASSEMBLER: Any
    SHORTEST_BYTES: int
    BIT_TEST: str
    """The mnemonic before the branch, in a block that `tests_a_bit`."""
    STACK: re.Pattern[str]
    """Finds operands that may refer to the stack."""

    def unknown_size(self, code: bytes) -> int:
        """The size of an instruction that the disassembler does not know, or 0 to stop."""

    def decode(self, code: bytes, address: int) -> Iterator[Decoded]:
        """Every instruction, going on past those that the disassembler does not know."""

    def transfer(self, mnemonic: str, operands: str) -> tuple[Transfer, int | None]:
        """The kind of transfer, and its target if the instruction holds one."""

    def jump_tables(
        self, elf: Elf, code: Sequence[Instruction], starts: Container[int]
    ) -> dict[int, list[int]]:
        """The targets of each table that `code` uses, by the address of the use."""

    def tests_a_bit(self, block: Sequence[Instruction]) -> bool:
        """Whether a block ends as a `switch` does that looks its value up in a mask."""

    def pages_probed(self, before: Sequence[Instruction], loop: Sequence[Instruction]) -> int:
        """The rounds of a loop that touches each page of a large frame, or 0 if it is another."""

    def mark_upkeep(self, code: Sequence[Instruction]) -> None:
        """Mark as probes the instructions that only save or restore the counters' address.

        Constants are given as 0 in operands in which STACK finds nothing.
        """


def find_spill(
    code: Sequence[Instruction], stored: Callable[[Instruction], tuple[str, str] | None], base: str
) -> str | None:
    """The stack slot that the counters' address, in register `base`, is spilled to.

    `stored` gives the register and the slot of a store to the stack. The register allocator
    spills a value right after making it, so the search ends where the program first uses `base`.
    """
    start = next(index for index, instruction in enumerate(code) if instruction.probe)
    for instruction in code[start : start + 24]:
        if not instruction.probe:
            register, slot = stored(instruction) or (None, None)
            if register == base:
                return slot
            if base in instruction.operands:
                break
    return None
