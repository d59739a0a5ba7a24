"""Control flow in AArch64 code."""

import re
from collections.abc import Container, Iterator, Sequence
from functools import cache

import capstone

from greencc.binary.elf import Elf
from greencc.binary.instructions import Decoded, Instruction, Transfer

DISASSEMBLER = capstone.Cs(capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM)
DISASSEMBLER.skipdata_setup = ("(unknown)", None, None)
DISASSEMBLER.skipdata = True
SHORTEST_BYTES = 4
BIT_TEST = "tst"
_TABLE_LOAD = re.compile(r"\w+, \[(x\d+), [xw]\d+")
_ENTRY_BYTES = {"ldrb": 1, "ldrh": 2, "ldrsw": 4, "ldr": 8}
_STACK_PROBE = re.compile(
    r"sub (x\d+), sp, #(\w+), lsl #12; sub sp, sp, #(\w+), lsl #12; str xzr, \[sp\]; cmp sp, \1; .*"
)


def decode(code: bytes, address: int) -> Iterator[Decoded]:
    yield from DISASSEMBLER.disasm_lite(code, address)


def unknown_size(code: bytes) -> int:
    """Capstone skips unknown words itself, so this is less than a word."""
    return 0


@cache
def _kind(mnemonic: str) -> Transfer:
    if mnemonic == "b":
        return Transfer.JUMP
    if mnemonic.startswith(("b.", "bc.", "cbz", "cbnz", "tbz", "tbnz")):
        return Transfer.BRANCH
    if mnemonic == "bl" or mnemonic.startswith("blr"):
        return Transfer.CALL
    if mnemonic == "br" or mnemonic.startswith("bra"):
        return Transfer.INDIRECT_JUMP
    if mnemonic.startswith("ret"):
        return Transfer.RETURN
    return Transfer.TRAP if mnemonic in ("brk", "udf") else Transfer.NEXT


def _immediate(operands: str) -> int:
    return int(operands.rpartition("#")[2], 0)


def transfer(mnemonic: str, operands: str) -> tuple[Transfer, int | None]:
    kind = _kind(mnemonic)
    direct = kind in (Transfer.JUMP, Transfer.BRANCH) or mnemonic == "bl"
    return kind, _immediate(operands) if direct else None


def bears_on_tables(mnemonic: str, operands: str) -> bool:
    return mnemonic in ("adr", "adrp", "add", "cmp", "b", "br", "bl", "ret", *_ENTRY_BYTES)


def jump_tables(
    elf: Elf, code: Sequence[Instruction], starts: Container[int]
) -> dict[int, list[int]]:
    constants: dict[str, int] = {}
    origin = 0  # what a table's entries are relative to: the last `adr` of an instruction
    limit = None  # the last case, from the range check
    loads = []
    for instruction in code:
        mnemonic, operands = instruction.mnemonic, instruction.operands
        words = operands.split(", ")
        if mnemonic == "adr" and _immediate(operands) in starts:
            origin = _immediate(operands)
        elif mnemonic in ("adr", "adrp"):
            constants[words[0]] = _immediate(operands)
        elif mnemonic == "add" and len(words) == 3 and "#" in words[2] and words[1] in constants:
            constants[words[0]] = constants[words[1]] + _immediate(operands)
        elif mnemonic == "cmp" and len(words) == 2 and "#" in words[1]:
            limit = _immediate(operands)
        elif mnemonic in _ENTRY_BYTES and (found := _TABLE_LOAD.match(operands)):
            if found[1] in constants:
                size = _ENTRY_BYTES[mnemonic]
                loads.append((instruction.address, constants[found[1]], size, origin, limit))
        elif mnemonic in ("b", "br", "bl", "ret"):
            limit = None
    tables = {table for _, table, *_ in loads}

    def entries(table: int, size: int, origin: int, limit: int | None) -> list[int]:
        targets: list[int] = []
        while (at := table + size * len(targets)) == table or at not in tables:
            entry = elf.read(at, size)
            value = int.from_bytes(entry, "little", signed=size == 4)
            target = elf.pointer_at(at) if size == 8 else origin + value * (1 if size == 4 else 4)
            if not entry or target not in starts or (size < 4 and len(targets) > (limit or 255)):
                break
            targets.append(target)
        return targets

    return {load[0]: targets for load in loads if (targets := entries(*load[1:]))}


def tests_a_bit(block: Sequence[Instruction]) -> bool:
    if len(block) < 3 or block[-2].mnemonic != BIT_TEST:
        return False
    shifts = (i.operands for i in block if i.mnemonic == "lsl" and "#" not in i.operands)
    return any(shift.partition(",")[0] in block[-2].operands.split(", ") for shift in shifts)


def pages_probed(before: Sequence[Instruction], loop: Sequence[Instruction]) -> int:
    code = [instruction.text for instruction in (before[-1], *loop)]
    found = _STACK_PROBE.fullmatch("; ".join(code))
    return int(found[2], 0) // int(found[3], 0) if found else 0
