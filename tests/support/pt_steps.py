"""Single-steps a real program. What it did is the truth that a decoded trace is held to."""

import os
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from pathlib import Path
from typing import NamedTuple

import capstone
import numpy as np
from elftools.elf.elffile import ELFFile

PROGRAMS = Path(__file__).parents[1] / "programs" / "pt"
_DISASSEMBLER = capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64)


class Kind(Enum):
    PLAIN = auto()
    CONDITIONAL = auto()
    CALL = auto()
    INDIRECT_CALL = auto()
    INDIRECT_JUMP = auto()
    RETURN = auto()
    SYSCALL = auto()


class Mapping(NamedTuple):
    start: int
    end: int
    offset: int
    path: str


@dataclass
class Steps:
    tids: list[int]
    addresses: list[int]
    """One for each instruction that ran, in order."""
    mappings: list[Mapping]

    def mapping(self, address: int) -> Mapping:
        return next(m for m in self.mappings if m.start <= address < m.end)

    def instructions(self) -> dict[int, tuple[Kind, int]]:
        """For each address, its instruction's kind and the address after it."""
        found = {}
        for address in set(self.addresses):
            start, _, offset, path = self.mapping(address)
            kind, size = _decode(bytes(_contents(path)[address - start + offset :][:15]))
            found[address] = kind, address + size
        return found

    def counts(self, left_out: Iterable[int] = ()) -> Counter[tuple[str, int]]:
        """How often each instruction ran, by its file's name and its address in that file."""
        by_address = Counter(self.addresses) - Counter(self.addresses[step] for step in left_out)
        return Counter({self.place(address): count for address, count in by_address.items()})

    def place(self, address: int) -> tuple[str, int]:
        start, _, offset, path = self.mapping(address)
        return os.path.basename(path), address - start + offset + _load_shift(path)


def single_step(stepper: Path, command: Sequence[str | Path]) -> Steps:
    with tempfile.TemporaryDirectory() as folder:
        log, maps = Path(folder, "steps"), Path(folder, "maps")
        # Every variable costs the loader a thousand steps.
        subprocess.run([stepper, log, maps, *command], check=True, capture_output=True, env={})
        steps = Steps([], [], [])
        latest: dict[int, int] = {}
        for tid, address in np.fromfile(log, np.uint64).reshape(-1, 2).tolist():
            if latest.get(tid) != address:  # a `rep` instruction stops at each of its rounds
                steps.tids.append(tid)
                steps.addresses.append(address)
            latest[tid] = address
        for line in maps.read_text().splitlines():
            span, permissions, offset, _, _, *path = line.split(None, 5)
            if "x" in permissions and path and path[0].startswith("/"):
                start, end = (int(edge, 16) for edge in span.split("-"))
                steps.mappings.append(Mapping(start, end, int(offset, 16), path[0]))
    return steps


@cache
def _decode(code: bytes) -> tuple[Kind, int]:
    _, size, name, operands = next(_DISASSEMBLER.disasm_lite(code, 0, 1))
    return _kind(name.split()[-1], operands[:1].isdigit()), size


def _kind(name: str, direct: bool) -> Kind:
    if name == "call":
        return Kind.CALL if direct else Kind.INDIRECT_CALL
    if name == "jmp":
        return Kind.PLAIN if direct else Kind.INDIRECT_JUMP
    if name.startswith(("j", "loop")):
        return Kind.CONDITIONAL
    return {"ret": Kind.RETURN, "syscall": Kind.SYSCALL}.get(name, Kind.PLAIN)


@cache
def _contents(path: str) -> memoryview:
    return memoryview(Path(path).read_bytes())


@cache
def _load_shift(path: str) -> int:
    with open(path, "rb") as file:
        code = next(s for s in ELFFile(file).iter_segments("PT_LOAD") if s["p_flags"] & 1)
        return int(code["p_vaddr"] - code["p_offset"])
