"""Reads PTX text into functions and their instructions."""

import math
import re
import sys
from dataclasses import dataclass, field
from functools import lru_cache

from greencc.base import limits
from greencc.base.errors import BadInput
from greencc.experiments.cuda.opcodes import ARITHMETIC, KNOWN, KNOWN_VERSION

_NAME = r"[A-Za-z_$%][\w$]*"
_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?(?:\*/|\Z)|"[^"\n]*"', re.DOTALL)
_TOKEN = re.compile(
    rf"""(?P<brace>[{{}}])
    | \.version\s+(?P<version>\d{{1,3}}\.\d{{1,3}})
    | \.target\s+(?:sm|compute)_(?P<target>\d{{1,4}})\w*(?:\s*,\s*\w+){{0,9}}
    | \.address_size\s+\d+ | (?:\.file|\.loc|@@DWARF)\s[^\n]* | \.section\s[^}}]*}}
    | (?P<label>{_NAME})\s*:(?!:)
    | (?P<header>(?:\.(?:visible|extern|weak)\s+){{0,3}}\.(?:entry|func)\b[^{{;]*[{{;])
    | (?P<directive>\.[^;]*);
    | (?P<instruction>[^;]*);""",
    re.VERBOSE,
)
_HEADER = re.compile(
    rf"\.(entry|func)\s*(?:\.attribute\s*\((?:[^()]|\([^()]*\))*\)\s*)?(?:\([^()]*\)\s*)?({_NAME})"
)
_BOUND = re.compile(r"\.(maxntid|reqntid|maxnreg)\s+(\d{1,9}(?:\s*,\s*\d{1,9}){0,2})")
_INSTRUCTION = re.compile(rf"(?:@(!?)\s*({_NAME})\s+)?([a-z][\w.:]*)(.*)", re.DOTALL)
_OPERAND = re.compile(r"((?:[^,{}\[\]()]|\{[^{}]*\}|\[[^\[\]]*\]|\([^()]*\))+)(?:,|\Z)")
_CAST = re.compile(r"\(\s*\.[su]64\s*\)")
_RUN_TOGETHER = re.compile(r"[\w\]})]\s+[\w%$@.]")
_TYPE = re.compile(r"\.[bsuf](8|16|32|64|128)(x2)?\b")
_VARIABLE = re.compile(rf"(?<![\w.$])({_NAME})((?:\s*\[\s*(?:\d{{1,12}}\s*)?\]){{0,8}})")
_DIRECTIVES = {
    *("reg", "local", "param", "shared", "const", "global", "tex", "pragma", "alias"),
    *("visible", "extern", "weak", "common", "branchtargets", "calltargets", "callprototype"),
}
_SPACE = re.compile(r"\s*")
NAMES = re.compile(rf"(?<![\w.$]){_NAME}")

_Scope = tuple[int, ...]
"""Where each enclosing brace stands. Inline assembly repeats its labels in braces of its own."""


@dataclass(slots=True)
class PtxInstruction:
    line: int
    opcode: str
    modifiers: tuple[str, ...]
    operands: list[str]
    guard: str | None = None
    negated: bool = False
    targets: tuple[int, ...] = ()
    """A branch's destinations, as indexes of instructions."""


@dataclass
class PtxFunction:
    name: str
    line: int
    is_kernel: bool
    bounds: dict[str, list[int]]
    """Its maxntid, reqntid and maxnreg directives."""
    instructions: list[PtxInstruction] = field(default_factory=list)
    shared_bytes: dict[str, int] = field(default_factory=dict)


@dataclass
class Module:
    path: str
    version: tuple[int, ...] = ()
    target: int = 0
    functions: dict[str, PtxFunction] = field(default_factory=dict)
    shared_bytes: dict[str, int] = field(default_factory=dict)
    """By variable. One that is sized at launch has 0."""

    def error(self, line: int, cause: str, remedy: str) -> BadInput:
        return BadInput(f"{self.path}, line {line}: {cause}", remedy)


def parse(text: str, path: str) -> Module:
    return _Parser(text, path).parse()


class _Parser:
    def __init__(self, text: str, path: str) -> None:
        self._text = _COMMENT_OR_STRING.sub(lambda found: " " + "\n" * found[0].count("\n"), text)
        self._module = Module(path)
        self._line = 1
        self._function: PtxFunction | None = None
        self._scope: _Scope = ()
        self._label = ""
        self._labels: dict[tuple[_Scope, str], int | list[str]] = {}
        self._branches: list[tuple[PtxInstruction, _Scope]] = []
        self._target_count = 0

    def parse(self) -> Module:
        text, counted, end = self._text, 0, 0
        while (space := _SPACE.match(text, end)) and (start := space.end()) < len(text):
            self._line += text.count("\n", counted, start)
            counted, token = start, _TOKEN.match(text, start)
            if not self._module.version and not (token and token["version"]):
                break
            if token is None:
                raise self._error("the last statement has no `;`")
            if token.lastgroup:
                self._take(token.lastgroup, token[token.lastgroup], start)
            end = token.end()
        if not self._module.version:
            raise self._error("PTX starts with `.version`", "give the output of `nvcc -ptx`")
        if self._function:
            self._line = self._function.line
            raise self._error(f"{self._function.name} has no closing brace")
        return self._module

    def _take(self, kind: str, text: str, position: int) -> None:
        if kind != "directive" and len(text) > (most := limits.PTX_STATEMENT_BYTES):
            raise self._error(f"this statement is over the limit of {limits.size(most)}")
        if kind == "version":
            self._module.version = tuple(map(int, text.split(".")))
        elif kind == "target":
            self._module.target = int(text)
        elif kind == "header":
            self._start_function(text, position)
        elif kind == "directive":
            self._declare(text)
        elif self._function is None:
            raise self._error(f"{_excerpt(text)} is outside any function")
        elif kind == "instruction":
            self._function.instructions.append(self._instruction(text))
        elif kind == "label":
            if (self._scope, text) in self._labels:
                raise self._error(f"the label {text} is defined twice")
            self._label, self._labels[self._scope, text] = text, len(self._function.instructions)
        elif text == "{":
            if len(self._scope) == (most := limits.PTX_BRACE_NESTING):
                raise self._error(f"braces nest over {most} deep, the limit", "flatten them")
            self._scope += (position,)
        else:
            self._scope = self._scope[:-1]
            if not self._scope:
                self._end_function()

    def _start_function(self, text: str, position: int) -> None:
        if self._function:
            raise self._error(f"{self._function.name} has no closing brace before this")
        header = _HEADER.search(text)
        if header is None or text.count("(") != text.count(")"):
            raise self._error("this function has no name, or unmatched parentheses")
        if text.endswith("{"):
            kind, name = header.groups()
            if name in self._module.functions:
                raise self._error(f"{name} is defined twice")
            bounds = {key: list(map(int, sizes.split(","))) for key, sizes in _BOUND.findall(text)}
            self._function = PtxFunction(name, self._line, kind == "entry", bounds)
            self._module.functions[name] = self._function
            self._scope = (position,)

    def _end_function(self) -> None:
        for branch, scope in self._branches:
            found = self._look_up(branch.operands[-1], branch, scope)
            ends = [self._look_up(n, branch, scope) for n in found] if type(found) is list else []
            branch.targets = tuple(end for end in (found, *ends) if isinstance(end, int))
            self._target_count += len(ends)
            if self._target_count > (most := limits.PTX_BRANCH_TARGETS):
                raise self._error(f"indexed branches are over the limit of {most:,} targets")
        self._function, self._labels, self._branches = None, {}, []

    def _look_up(self, label: str, branch: PtxInstruction, scope: _Scope) -> int | list[str]:
        for depth in range(len(scope), 0, -1):
            if (found := self._labels.get((scope[:depth], label))) is not None:
                return found
        self._line = branch.line
        raise self._error(f"the label {_excerpt(label)} is not defined")

    def _declare(self, text: str) -> None:
        words = re.findall(r"\.(\w+)", text[:200])
        if not words or words[0] not in _DIRECTIVES:
            raise self._error(f"{_excerpt(text)} is not a directive that belongs here")
        if re.search(r"\n[ \t]*(?:[a-z]\w*\.\w|\.(?:entry|func)\b)", text):
            raise self._error(f"{_excerpt(text)} has no `;`")
        if words[0] == "branchtargets":
            self._labels[self._scope, self._label] = NAMES.findall(text)
        elif "shared" in words[:2]:
            if not (element := _TYPE.search(text)):
                raise self._error("this shared variable has no type")
            size = int(element[1]) // 8 * (2 if element[2] else 1)
            size *= 4 if "v4" in words else 2 if "v2" in words else 1
            for name, extents in _VARIABLE.findall(text):
                count = math.prod(int(n or 0) for n in re.findall(r"\[\s*(\d*)", extents))
                (self._function or self._module).shared_bytes[name] = size * count

    def _instruction(self, text: str) -> PtxInstruction:
        found = _INSTRUCTION.match(text)
        if found is None:
            raise self._error(f"{_excerpt(text)} is not an instruction")
        negated, guard, name, rest = found.groups()
        opcode, modifiers = _split_name(name)
        if opcode not in KNOWN and self._module.version <= KNOWN_VERSION:
            raise self._error(f"{_excerpt(opcode)} is not a PTX instruction")
        rest, operands, end = rest.strip(), [], 0
        flat = _flattened(rest)
        while operand := _OPERAND.match(flat, end):
            operands.append(sys.intern(rest[operand.start(1) : operand.end(1)].strip()))
            end = operand.end()
        if end < len(rest) or rest.endswith(",") or not all(operands) or _RUN_TOGETHER.search(flat):
            raise self._error(f"{_excerpt(text)} lacks a `;`, comma, operand or bracket")
        branches = opcode in ("bra", "brx")
        if len(operands) < (2 if opcode in ARITHMETIC else branches):
            raise self._error(f"{_excerpt(text)} has too few operands")
        instruction = PtxInstruction(self._line, opcode, modifiers, operands, guard, bool(negated))
        if branches:
            self._branches.append((instruction, self._scope))
        return instruction

    def _error(self, cause: str, remedy: str = "mend it, or generate the PTX again") -> BadInput:
        return self._module.error(self._line, cause, remedy)


def _flattened(operands: str) -> str:
    """Mask the casts and inner parentheses of constant expressions, and keep every position."""
    if "(" not in operands:
        return operands
    letters, depth = list(_CAST.sub(lambda cast: "+" * len(cast[0]), operands)), 0
    for at, letter in enumerate(letters):
        depth -= letter == ")"
        if depth > 0 and letter in "()":
            letters[at] = "+"
        depth += letter == "("
    return operands if depth else "".join(letters)


@lru_cache(4096)  # instructions share these, which saves much of their memory
def _split_name(name: str) -> tuple[str, tuple[str, ...]]:
    opcode, *modifiers = name.split(".")
    return opcode, tuple(modifiers)


def _excerpt(text: str) -> str:
    return repr(" ".join(text[:60].partition("\n")[0].split()))
