"""A line that enters the kernel again and again, each time for little work."""

import re
from collections.abc import Iterator

from greencc.analysis.advice.evidence.library import Use
from greencc.analysis.advice.evidence.roles import Role, plain_name
from greencc.analysis.advice.evidence.whole import Evidence
from greencc.analysis.advice.finding import Finding, calls_of
from greencc.base.words import count, quantity

_FEWEST_CALLS = 1000
# With less, most calls end in stdio's buffer. With more, the time goes to the data.
_LEAST_SECONDS_EACH, _MOST_SECONDS_EACH = 50e-9, 3e-6
_MOST_COPYING = 0.25
_LEAST_BUFFERED_SECONDS_EACH = 150e-9
_BUFFERED = ("getc", "gets", "getline", "getdelim", "fread", "scanf", "fwrite", "put", "istream")
_MOST_BYTES = 1024
_THIRD_IS_SIZE = ("read", "write", "pread", "pwrite", "send", "recv")
_CONSTANT = re.compile(r"#?(0x[0-9a-f]+|\d)")
_MOVES_DATA = ("read", "write", "send", "recv", "pread", "pwrite")


def find(evidence: Evidence) -> Iterator[Finding]:
    for use in evidence.hot_uses(Role.SYSTEM_CALL):
        calls, name = evidence.library.count(use), evidence.library.called(use)
        if not calls or calls < _FEWEST_CALLS or any(word in use.entry for word in _BUFFERED):
            continue
        seconds = evidence.seconds(use.joules) / calls
        is_direct = use.entry == use.name
        least = _LEAST_SECONDS_EACH if is_direct else _LEAST_BUFFERED_SECONDS_EACH
        size = _fixed_size(evidence, use) if is_direct else None
        if size is None:
            copies_little = use.kernel_copy_joules <= use.joules * _MOST_COPYING
            is_small = copies_little and least <= seconds <= _MOST_SECONDS_EACH
        else:
            is_small = size <= _MOST_BYTES
        if not is_small:
            continue
        advice = "Keep the answer or the open file, and ask the kernel less often"
        if use.name.startswith(_MOVES_DATA):
            advice = "Move the data in larger pieces, through a buffer"
            advice += "" if is_direct else _about_the_stream(name)
        through = "enter the kernel" if is_direct else f"lead to {use.name}"
        through += "" if size is None else f" with {count(size)} byte{'s' * (size != 1)}"
        yield Finding(
            use.place,
            use.joules - use.kernel_copy_joules,
            f"{calls_of(name, calls)} {through}, for {quantity(seconds, 's')} each",
            advice,
            {"calls": calls, "seconds_per_call": seconds, "bytes": size, "samples": use.samples},
        )


def _about_the_stream(called: str) -> str:
    if "std::" in called:
        return "; do not flush each line, as std::endl does"
    if "flush" in called:
        return "; do not flush each line"
    return "; give the stream a full one with setvbuf, which stderr and a terminal lack"


def _fixed_size(evidence: Evidence, use: Use) -> int | None:
    """Return the size that a line's reads or writes ask for, if it is a constant."""
    sizes = set()
    for call in evidence.library.calls(use) if use.name in _THIRD_IS_SIZE else ():
        size = evidence.code.argument(call, 2) if plain_name(call.name) == use.name else None
        found = _CONSTANT.fullmatch(size or "")
        sizes.add(int(found[1], 0) if found else None)
    return sizes.pop() if len(sizes) == 1 else None
