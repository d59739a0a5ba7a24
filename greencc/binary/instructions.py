"""Machine instructions, and what a reader of control flow needs from each instruction set."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto
from typing import Any, Protocol

from greencc.binary.elf import Elf

# These come and go with register allocation and layout, while the source stays the same.
INCIDENTAL_MNEMONICS = ("mov", "nop", "push", "pop", "jmp", "ldp", "stp", "adrp")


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

    def unknown_size(self, code: bytes) -> int:
        """The size of an instruction that the disassembler does not know, or 0 to stop."""

    def decode(self, code: bytes, address: int) -> Iterator[Decoded]:
        """Every instruction, going on past those that the disassembler does not know."""

    def transfer(self, mnemonic: str, operands: str) -> tuple[Transfer, int | None]:
        """The kind of transfer, and its target if the instruction holds one."""

    def bears_on_tables(self, mnemonic: str, operands: str) -> bool:
        """Whether `jump_tables` needs such an instruction, whatever its constants."""

    def jump_tables(
        self, elf: Elf, code: Sequence[Instruction], starts: Container[int]
    ) -> dict[int, list[int]]:
        """The targets of each table that `code` uses, by the address of the use."""

    def tests_a_bit(self, block: Sequence[Instruction]) -> bool:
        """Whether a block ends as a `switch` does that looks its value up in a mask."""

    def pages_probed(self, before: Sequence[Instruction], loop: Sequence[Instruction]) -> int:
        """The rounds of a loop that touches each page of a large frame, or 0 if it is another."""
