"""Control flow in x86-64 code, in capstone's Intel syntax."""

import re
from collections.abc import Container, Iterator, Sequence
from functools import cache

import capstone

from greencc.binary.elf import Elf
from greencc.binary.instructions import Decoded, Instruction, Transfer

DISASSEMBLER = capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64)
SHORTEST_BYTES = 1
BIT_TEST = "bt"
_VECTOR_PREFIX_BYTES = {0xC5: 2, 0xC4: 3, 0x62: 4}
_RELATIVE = re.compile(r"\[rip ([+-]) (\w+)\]")
_STACK_PROBE = re.compile(
    r"mov r11, rsp; sub r11, (0x\w+); sub rsp, (0x\w+); mov [^;]*; cmp rsp, r11; jne \w+"
)
_ABSOLUTE = re.compile(r"\*8 \+ (0x\w+)\]")


def decode(code: bytes, address: int) -> Iterator[Decoded]:
    done = 0
    while done < len(code):
        decoded = list(DISASSEMBLER.disasm_lite(code[done:], address + done))
        if not decoded:
            decoded = [(address + done, unknown_size(code[done : done + 15]), "(unknown)", "")]
        yield from decoded
        done = decoded[-1][0] + decoded[-1][1] - address


def unknown_size(code: bytes) -> int:
    """New instructions are nearly all VEX or EVEX, whose size follows from their form."""
    prefix = _VECTOR_PREFIX_BYTES.get(code[0])
    if prefix:
        # A `mov` with the same operand bytes is as long as the opcode and those together.
        for _, size, _, _ in DISASSEMBLER.disasm_lite(b"\x8b" + code[prefix + 1 :], 0, 1):
            has_immediate = prefix > 2 and code[1] & 7 == 3
            return int(prefix + size + has_immediate)
    return 1


@cache
def _kind(mnemonic: str) -> Transfer:
    name = mnemonic.rpartition(" ")[2]
    if name == "jmp":
        return Transfer.JUMP
    if name.startswith(("j", "loop")) or name == "xbegin":
        return Transfer.BRANCH
    if name == "call":
        return Transfer.CALL
    if name.startswith(("ret", "iret")):
        return Transfer.RETURN
    return Transfer.TRAP if name in ("ud1", "ud2", "hlt") else Transfer.NEXT


def transfer(mnemonic: str, operands: str) -> tuple[Transfer, int | None]:
    kind = _kind(mnemonic)
    if kind in (Transfer.JUMP, Transfer.BRANCH, Transfer.CALL):
        if operands[:1].isdigit():
            return kind, int(operands, 0)
        if kind is Transfer.JUMP:
            return Transfer.INDIRECT_JUMP, None
    return kind, None


def bears_on_tables(mnemonic: str, operands: str) -> bool:
    return "*8 + " in operands or (mnemonic == "lea" and "[rip" in operands)


def jump_tables(
    elf: Elf, code: Sequence[Instruction], starts: Container[int]
) -> dict[int, list[int]]:
    uses = {}
    for instruction in code:
        if instruction.mnemonic == "lea" and (found := _RELATIVE.search(instruction.operands)):
            distance = int(found[1] + found[2], 0)
            uses[instruction.address] = instruction.address + instruction.size + distance
        elif found := _ABSOLUTE.search(instruction.operands):
            uses[instruction.address] = int(found[1], 0)
    tables = set(uses.values())

    def entries(table: int, size: int) -> list[int]:
        targets: list[int] = []
        while (at := table + size * len(targets)) == table or at not in tables:
            offset = int.from_bytes(elf.read(at, 4), "little", signed=True)
            target = table + offset if size == 4 else elf.pointer_at(at)
            if target not in starts or target in (table, 0):  # past the file, all reads give 0
                break
            targets.append(target)
        return targets

    targets = {table: entries(table, 4) or entries(table, 8) for table in tables}
    return {use: targets[table] for use, table in uses.items() if targets[table]}


def tests_a_bit(block: Sequence[Instruction]) -> bool:
    return len(block) > 1 and block[-2].mnemonic == BIT_TEST


def pages_probed(before: Sequence[Instruction], loop: Sequence[Instruction]) -> int:
    code = [instruction.text for instruction in (*before[-2:], *loop)]
    found = _STACK_PROBE.fullmatch("; ".join(code))
    return int(found[1], 0) // int(found[2], 0) if found else 0
