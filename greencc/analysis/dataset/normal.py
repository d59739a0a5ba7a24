"""A block's assembly with its addresses taken out, so that the same code matches anywhere."""

import re
from collections.abc import Iterable, Iterator

from greencc.binary import aarch64, x86_64
from greencc.binary.costs import split_instruction

_ADDRESS = "<address>"
_RELATIVE = re.compile(r"\[rip(?: [+-] \w+)?\]")
_CONSTANT = re.compile(r"0x[0-9a-f]+")
_LAST_IMMEDIATE = re.compile(r"#\w+$")
_PAGE_USE = re.compile(r"\w+, \[?(x\d+)(, #\w+)?\]?")
# Linkers put a program that is not position-independent at a multiple of this, above zero.
_IMAGE_ALIGNMENT = 2 << 20
_LARGEST_IMAGE_BYTES = 64 << 20


def normalise(isa: str, texts: Iterable[str], address: int) -> tuple[str, ...]:
    code = map(split_instruction, texts)
    normal = _x86_64(code, address) if isa == "x86-64" else _aarch64(code)
    return tuple(f"{mnemonic} {operands}".rstrip() for mnemonic, operands in normal)


def _x86_64(code: Iterable[tuple[str, str]], address: int) -> Iterator[tuple[str, str]]:
    base = address - address % _IMAGE_ALIGNMENT

    def absolute(constant: re.Match[str]) -> str:
        inside = base and 0 < int(constant[0], 16) - base < _LARGEST_IMAGE_BYTES
        return _ADDRESS if inside else constant[0]

    for mnemonic, operands in code:
        if x86_64.transfer(mnemonic, operands)[1] is not None:
            yield mnemonic, _ADDRESS
        else:
            yield mnemonic, _CONSTANT.sub(absolute, _RELATIVE.sub(f"[{_ADDRESS}]", operands))


def _aarch64(code: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    pages: set[str] = set()
    for mnemonic, operands in code:
        use, register = _PAGE_USE.fullmatch(operands), operands.partition(",")[0]
        literal = mnemonic.startswith("ldr") and "[" not in operands
        if literal or mnemonic in ("adr", "adrp") or aarch64.transfer(mnemonic, operands)[1]:
            operands = _LAST_IMMEDIATE.sub(_ADDRESS, operands)
        elif use and use[1] in pages:  # the low bits of an address follow its page
            operands = f"{operands[: use.end(1)]}, {_ADDRESS}{']' * operands.endswith(']')}"
        if mnemonic == "adrp":
            pages.add(register)
        elif not mnemonic.startswith("st"):
            pages.discard("x" + register[1:])
        yield mnemonic, operands
