"""Works out where a file was loaded from the symbols in branch text that has no mapping lines."""

import os
from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import cache

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from greencc.tracers.pt.lines import parse_place
from greencc.tracers.pt.trace import CodeSpan

_PAGE_BYTES = 4096
# Not all: a static function may share its name with one that was exported.
_AGREEING = 0.9


def anchor(
    spans: list[tuple[CodeSpan, int | None]], described: Mapping[tuple[int, int], str], root: str
) -> list[CodeSpan]:
    """Place in its file each span, given with its process, whose file is here and unchanged."""
    unplaced = {(pid, span.path) for span, pid in spans}
    offsets_in = cache(_symbol_offsets)
    starts: dict[tuple[int | None, str], dict[str, int]] = defaultdict(dict)
    for (pid, address), text in described.items():
        path, symbol, offset = parse_place(text)
        if not path or (pid, path) not in unplaced or offset is None:
            continue
        if symbol in offsets_in(root + path):
            starts[pid, path][symbol] = address - offset - offsets_in(root + path)[symbol]
    bases = {}
    for key, by_symbol in starts.items():
        ((base, votes),) = Counter(by_symbol.values()).most_common(1)
        if base % _PAGE_BYTES == 0 and votes >= _AGREEING * len(by_symbol):
            bases[key] = base
    return [
        span._replace(symbol=None, offset=span.offset - bases[pid, span.path])
        if (pid, span.path) in bases
        else span
        for span, pid in spans
    ]


def _symbol_offsets(path: str) -> dict[str, int]:
    """Where each function that has a name of its own starts in the file."""
    found: dict[str, set[int]] = defaultdict(set)
    if not os.path.isfile(path):
        return {}
    try:
        with open(path, "rb") as file:
            elf = ELFFile(file)
            for table in elf.iter_sections():
                if isinstance(table, SymbolTableSection):
                    for symbol in table.iter_symbols():
                        if symbol["st_info"]["type"] == "STT_FUNC" and symbol["st_value"]:
                            found[symbol.name].add(symbol["st_value"])
            code = next(s for s in elf.iter_segments("PT_LOAD") if s["p_flags"] & 1)
    except (OSError, ELFError, ValueError, OverflowError, StopIteration):
        return {}
    shift = code["p_vaddr"] - code["p_offset"]
    return {name: places.pop() - shift for name, places in found.items() if len(places) == 1}
