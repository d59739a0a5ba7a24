"""The lines that `perf script` prints for branches, mappings, tasks and decoding errors."""

import re
from functools import cache
from typing import NamedTuple

# As in cython_core/branch_record.h. `perf script -F flags` spells rare sets in these letters.
_LETTERS = "bcrosyiABE"
_BEGIN, _END = "tr strt", "tr end"
_NAMED = {
    "call": "bc",
    "return": "br",
    "jcc": "bo",
    "jmp": "b",
    "int": "bci",
    "iret": "bri",
    "syscall": "bcs",
    "sysret": "brs",
    "async": "by",
    "hw int": "bcyi",
    "tx abrt": "bA",
    _BEGIN: "bB",
    _END: "bE",
}
_NAME = "|".join(_NAMED)
# Numbers are bounded to fit the decoder's types, and wildcards to keep a search linear.
_ID, _ADDRESS, _NUMBER = r"-?\d{1,9}", r"[0-9a-f]{1,16}", r"(?:0x[0-9a-f]{1,16}|0)\b"
_SOURCE = re.compile(
    rf"(?:^|\s)(?:({_ID})/)?({_ID}) +(?:\[({_ID})\] +)?(\d{{1,19}})[.,](\d+): +"
    r"(?:\d+ +)?(?:\S+: +)?"
    rf"((?:(?:{_NAME}) +){{1,2}}|b[{_LETTERS}xghDt]* {{3,}})?(?:\(\w+\) +)?({_ADDRESS})(?: |$)"
)
_TARGET = re.compile(rf"({_ADDRESS})(?: +(.*))?")
_IPC = re.compile(r"\sIPC:")
_SYMBOL = re.compile(rf"(.*?)(?:\+0x({_ADDRESS}))? ?(?:\(([^()]*(?: \(deleted\))?)\))?")
_LATEST_NS = 2**63 - 1

MAPPING = re.compile(
    rf"PERF_RECORD_MMAP2? (?P<pid>{_ID})/{_ID}: \[(?P<address>{_NUMBER})\((?P<size>{_NUMBER})\) @ "
    rf"(?P<offset>{_NUMBER})[^\]]{{0,200}}\]: \S{{0,3}}x\S{{0,3}} (?P<path>.*)"
)
NAMING = re.compile(
    rf"PERF_RECORD_COMM(?P<exec> exec)?: (?P<name>.{{0,200}}):(?P<pid>{_ID})/(?P<tid>{_ID})\b"
)
TASK = re.compile(
    rf"PERF_RECORD_(?P<event>FORK|EXIT)\((?P<pid>{_ID}):(?P<tid>{_ID})\):"
    rf"\((?P<parent_pid>{_ID}):(?P<parent_tid>{_ID})\)"
)
ERROR = re.compile(
    rf"instruction trace error .{{0,200}} pid (?P<pid>{_ID}) tid (?P<tid>{_ID}) "
    rf"ip (?P<address>{_NUMBER}) code (?P<code>{_ID})"
)


class Place(NamedTuple):
    path: str | None
    symbol: str | None
    offset: int | None


class Branch(NamedTuple):
    flags: int
    cpu: int
    pid: int
    tid: int
    time_ns: int
    source: int
    target: int


def parse_branch(line: str) -> tuple[Branch, str | None] | None:
    """The branch, and what the line says of its target."""
    before, _, after = line.partition(" => ")
    if "IPC:" in after:
        after = _IPC.split(after, maxsplit=1)[0]
    left, right = _SOURCE.search(before), _TARGET.fullmatch(after.strip())
    if not left or not right:
        return None
    pid, tid, cpu, seconds, fraction, kind, source = left.groups()
    target, place = right.groups()
    source, target = int(source, 16), int(target, 16)
    kind = kind or (_BEGIN if not source else "jmp" if target else _END)
    time_ns = min(int(seconds + fraction.ljust(9, "0")[:9]), _LATEST_NS)
    branch = Branch(
        _flags(kind), int(cpu or -1), int(pid or tid), int(tid), time_ns, source, target
    )
    return branch, place


def parse_place(text: str) -> Place:
    """From text such as `main+0x1f (/bin/app)`, any part of which may be left out."""
    found = _SYMBOL.fullmatch(text)
    symbol, offset, path = found.groups() if found else (text, None, None)
    if path and not offset and not text.endswith(f" ({path})") and symbol:
        symbol, path = text, None  # the parentheses are those of a C++ signature
    symbol, path = (None if word in ("", "[unknown]") else word for word in (symbol, path))
    return Place(path, symbol, int(offset, 16) if offset else None)


@cache
def _flags(kind: str) -> int:
    letters = "".join(_NAMED[name] for name in re.findall(rf"\b(?:{_NAME})\b", kind)) or kind
    return sum(1 << bit for bit, letter in enumerate(_LETTERS) if letter in letters)


def ends_at_branch(flags: int) -> bool:
    return flags in {_flags(_END) | _flags(name) for name in ("call", "return", "jcc")}


def kind_name(flags: int) -> str:
    for name in (_BEGIN, _END):
        if flags & _flags(name) == _flags(name):
            return name
    return next((name for name in _NAMED if _flags(name) == flags), "other")
