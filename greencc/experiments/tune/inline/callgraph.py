"""The direct calls that optimisation left in a file's bitcode, and each function's size."""

import os
import re
import subprocess
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from greencc.driver.toolchain import Toolchain

_DEFINITION = re.compile(r'^define [^@\n]*@("[^"]+"|[^(]+)\([^\n]*\{\n(.*?)^\}', re.M | re.S)
_CALL = re.compile(r'\b(?:call|invoke) [^@\n]*@("[^"]+"|[-\w.$]+)\(')
_INSTRUCTION = re.compile(r"^  [^ \]]", re.M)


@dataclass(frozen=True)
class Node:
    instructions: int
    callees: Mapping[str, int]
    """How many places call each."""


CallGraph = dict[str, Node]
"""By symbol, for the functions that the file defines."""


def read_graph(bitcode: Path, toolchain: Toolchain) -> CallGraph:
    try:
        return graph_from_bitcode(bitcode)
    except RuntimeError:  # llvmlite's own LLVM is older than the clang that wrote it
        return graph_from_text(bitcode, toolchain)


def graph_from_bitcode(bitcode: Path) -> CallGraph:
    from llvmlite import binding  # slow to import

    graph = {}
    for function in binding.parse_bitcode(bitcode.read_bytes()).functions:
        code = [instruction for block in function.blocks for instruction in block.instructions]
        targets = (list(one.operands)[-1] for one in code if one.opcode in ("call", "invoke"))
        callees = (one.name for one in targets if one.value_kind == binding.ValueKind.function)
        if code:
            graph[function.name] = Node(len(code), Counter(callees))
    return _within(graph)


def graph_from_text(bitcode: Path, toolchain: Toolchain) -> CallGraph:
    text = os.fsdecode(subprocess.check_output([toolchain.require("llvm-dis"), bitcode, "-o", "-"]))
    graph = {}
    for name, body in _DEFINITION.findall(text):
        callees = Counter(callee.strip('"') for callee in _CALL.findall(body))
        graph[name.strip('"')] = Node(len(_INSTRUCTION.findall(body)), callees)
    return _within(graph)


def _within(graph: CallGraph) -> CallGraph:
    """Drop the calls of functions that the file does not define, which cannot be inlined."""
    return {
        name: Node(node.instructions, {c: n for c, n in node.callees.items() if c in graph})
        for name, node in graph.items()
    }
