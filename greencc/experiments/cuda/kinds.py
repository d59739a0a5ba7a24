"""Sorts instructions into compute, global memory, shared memory and other."""

from collections import defaultdict

from greencc.experiments.cuda import opcodes
from greencc.experiments.cuda.ptx import NAMES, PtxFunction, PtxInstruction

KINDS = ("compute", "global", "shared", "other")

# Local memory lies in the device's DRAM. Parameters and constants come through the constant cache.
_SPACES = {"global": "global", "local": "global", "shared": "shared"}
_SPACES |= {"param": "other", "const": "other"}
_ADDRESS_OPERANDS = {"mov": (1,), "add": (1, 2), "sub": (1,), "mad": (3,), "selp": (1, 2)}
_COPY_CONTROLS = {"commit_group", "wait_group", "wait_all", "mbarrier"}


def classify(function: PtxFunction) -> list[str]:
    """The kind of each instruction. An instruction has one kind, however wide it is."""
    pointers = _pointers(function)
    return [_kind(instruction, pointers) for instruction in function.instructions]


def _kind(instruction: PtxInstruction, pointers: dict[str, set[str]]) -> str:
    opcode, modifiers = instruction.opcode, instruction.modifiers
    if opcode in opcodes.ARITHMETIC:
        return "compute"
    if opcode in opcodes.ADDRESSED or (opcode == "wmma" and {"load", "store"} & {*modifiers}):
        return next(iter(_named_spaces(instruction)), None) or _generic(instruction, pointers)
    if opcode in opcodes.TENSOR:
        return "compute" if {"mma", "mma_async"} & {opcode, *modifiers} else "other"
    if opcode == "cp" and _COPY_CONTROLS.isdisjoint(modifiers):
        return "global" if "global" in modifiers else "shared"
    if opcode in opcodes.GLOBAL:
        return "global"
    return "shared" if opcode in opcodes.SHARED else "other"


def _named_spaces(instruction: PtxInstruction) -> list[str]:
    names = (modifier.partition("::")[0] for modifier in instruction.modifiers)
    return [_SPACES[name] for name in names if name in _SPACES]


def _generic(instruction: PtxInstruction, pointers: dict[str, set[str]]) -> str:
    """Global, unless the address can only have come from another space."""
    addresses = "".join(operand for operand in instruction.operands if operand.startswith("["))
    kinds = {kind for name in NAMES.findall(addresses) for kind in pointers.get(name, ())}
    return kinds.pop() if len(kinds) == 1 else "global"


def _pointers(function: PtxFunction) -> dict[str, set[str]]:
    """What each register may point into, from `cvta` onwards through address arithmetic."""
    pending = [(name, "shared") for name in function.shared_bytes]
    derived = defaultdict(list)
    for instruction in function.instructions:
        operands = instruction.operands
        if instruction.opcode == "cvta" and operands:
            pending += [(operands[0], kind) for kind in _named_spaces(instruction)]
        for position in _ADDRESS_OPERANDS.get(instruction.opcode, ()):
            if position < len(operands):
                derived[operands[position]].append(operands[0])
    pointers: dict[str, set[str]] = defaultdict(set)
    while pending:
        register, kind = pending.pop()
        if kind not in pointers[register]:
            pointers[register].add(kind)
            pending += [(later, kind) for later in derived[register]]
    return pointers
