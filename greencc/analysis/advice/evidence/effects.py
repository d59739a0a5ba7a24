"""What an instruction reads and writes, from its text as capstone prints it for either ISA."""

import re
from functools import cache
from typing import NamedTuple

FLAGS = "flags"
STEPS = "steps"
"""Stands in an address for a register that the access itself moves on."""
OTHER = "other"

# These are compiled on first use, since the summary of every run imports them.
_IS_ARM = r"#|\b[xwsdqv]\d+\b"
_OPERAND = r"(?:[^,\[{]|\[[^\]]*\]|\{[^}]*\})+"
_X86_REGISTER = r"\b(?:[re]?([abcd])[xlh]|[re]?(si|di|bp|sp)l?|(r\d+)[dwb]?|[xyz](mm\d+))\b"
_ARM_REGISTER = r"\b(?:[xw](\d+)|[bhsdqv](\d+)|(sp))\b"
# The operations that may be done in any order, by their family.
_FAMILIES = (
    r"(?P<move>v?mov(?:ap[sd]|s[sd]|[dq]|sxd?|zx)?|fmov|cdqe)"
    r"|(?P<add>v?(?:add|sub)(?:s[sd]|s)?|f(?:add|sub)|inc|dec|lea)"
    r"|(?P<multiply>v?muls[sd]|[if]?mul)|(?P<extreme>v?m(?:ax|in)s[sd]|fm(?:ax|in)(?:nm)?)"
    r"|(?P<xor>xor|eor)|(?P<or>orr?)|(?P<and>and)"
)
_X86_REPLACES = r"mov|lea|cvt|sqrt|set|pop|[lt]zcnt|round|v(?!fn?m)|pshuf|bs[fr]"
_X86_COMPARES = r"(?:cmp|test|bt|v?u?comis[sd])$"
_X86_SETS_FLAGS = r"(?:add|adc|sub|sbb|inc|dec|neg|and|x?or|s[ah][lr]|cmpxchg)$"
_ARM_COMPARES = r"(?:f?c?cmpe?|c?cmn|tst)$"
_READS_FLAGS = r"j(?!mp)|cmov|set|adc|sb[bc]|b\.|f?c(?:sel|set|s?in[cv]|s?neg|cm[pn])"
_VECTOR = (
    r"xmmword ptr \[(?!r[isb]p)|\b[yz]mm|^v?(?:add|sub|mul|div|m(?:in|ax)|sqrt|fn?m\w+)p[sd] "
    r"|^v?p(?:add|sub|mul|madd|unpck|shuf|cmp|ack|s[lr]|m(?:in|ax))|\b[vz]\d+\.\d+[bhsd]|\bq\d+"
)
_ATOMIC = r"lock |xchg .*\[|(?:ld|st)[al]?x[rp]|cas|swp|ld(?:add|set|clr|eor)"


class Effect(NamedTuple):
    writes: tuple[str, ...] = ()
    reads: tuple[tuple[str, str], ...] = ()
    """Each register that goes into the result, with the family of the operation on it."""
    address: tuple[str, ...] = ()
    """The registers that say where it loads or stores."""
    loads: bool = False
    stores: bool = False
    branches: bool = False


def is_vector(text: str) -> bool:
    return bool(re.search(_VECTOR, text))


def is_atomic(text: str) -> bool:
    return bool(re.match(_ATOMIC, text))


def registers_in(operands: str) -> list[str]:
    """Return each by one name, whatever part of it is used."""
    arm = [
        f"x{x}" if x else f"v{v}" if v else sp for x, v, sp in re.findall(_ARM_REGISTER, operands)
    ]
    return arm or ["".join(parts) for parts in re.findall(_X86_REGISTER, operands)]


@cache
def effect_of(text: str) -> Effect:
    mnemonic, _, rest = text.removeprefix("lock ").partition(" ")
    operands = [operand.strip() for operand in re.findall(_OPERAND, rest)]
    found = re.fullmatch(_FAMILIES, mnemonic)
    family = (found and found.lastgroup) or OTHER
    flags = [(FLAGS, OTHER)] if re.match(_READS_FLAGS, mnemonic) else []
    if mnemonic.startswith(("nop", "prefetch", "prfm")) or not operands:
        return Effect()
    return (_arm if re.search(_IS_ARM, rest) else _x86)(mnemonic, operands, family, flags)


def _x86(mnemonic: str, operands: list[str], family: str, reads: list[tuple[str, str]]) -> Effect:
    registers = registers_in
    if mnemonic.startswith("j"):
        return Effect(reads=tuple(reads), branches=bool(reads))
    first, *sources = operands
    memory = next((operand for operand in operands if "[" in operand), "")
    if mnemonic == "lea":
        terms = [
            (r, OTHER if "*" in t else family) for t in memory.split("+") for r in registers(t)
        ]
        return Effect(tuple(registers(first)), tuple(terms))
    compares = bool(re.match(_X86_COMPARES, mnemonic))
    replaces = bool(re.match(_X86_REPLACES, mnemonic)) or (
        mnemonic == "imul" and len(operands) == 3
    )
    if "xor" in mnemonic and len(set(operands)) == 1:
        sources = []  # the usual way to make a zero
    elif mnemonic.startswith(("vcvt", "vsqrt")):
        sources = sources[-1:]
    elif not replaces:
        sources = operands
    reads += [(r, family) for operand in sources if "[" not in operand for r in registers(operand)]
    writes = [] if compares or "[" in first else registers(first)
    if mnemonic == "xchg":
        writes = [r for operand in operands if "[" not in operand for r in registers(operand)]
    writes += ["a"] * (mnemonic == "cmpxchg")
    writes += [FLAGS] * (compares or bool(re.match(_X86_SETS_FLAGS, mnemonic)))
    stores = "[" in first and not compares
    loads = bool(memory) and not (stores and replaces)
    return Effect(tuple(writes), tuple(reads), tuple(registers(memory)), loads, stores)


def _arm(mnemonic: str, operands: list[str], family: str, reads: list[tuple[str, str]]) -> Effect:
    def registers(*words: str) -> list[str]:
        return registers_in(" ".join(words))

    if mnemonic.startswith(("b.", "cb", "tb")):
        return Effect(reads=(*reads, *((r, OTHER) for r in registers(operands[0]))), branches=True)
    at = next((n for n, operand in enumerate(operands) if operand.startswith("[")), None)
    if at is not None:
        data, address = tuple(registers(*operands[:at])), tuple(registers(operands[at]))
        if operands[at].endswith("!") or operands[at + 1 :]:
            address += (STEPS,)
        if mnemonic.startswith("st"):
            return Effect(reads=tuple((r, OTHER) for r in data), address=address, stores=True)
        return Effect(data, address=address, loads=True)
    compares = bool(re.match(_ARM_COMPARES, mnemonic))
    keeps = compares or mnemonic.startswith(("movk", "bf"))
    reads += [(r, family) for r in registers(*operands[0 if keeps else 1 :])]
    if reads and operands[-1].startswith(("lsl", "lsr", "asr", "ror")):
        reads[-1] = (reads[-1][0], OTHER)
    elif reads and mnemonic in ("madd", "fmadd", "msub", "fmsub"):
        reads[-1] = (reads[-1][0], "add")
    writes = [] if compares else registers(operands[0])
    writes += [FLAGS] * (compares or mnemonic in ("adds", "subs", "ands"))
    return Effect(tuple(writes), tuple(reads))
