"""The quoting of a POSIX shell. `shlex` keeps the backslash of "\\$", which CMake writes."""

import re
from collections.abc import Iterator

QUOTED = re.compile(r"""\\.|'[^']*'|"[^"\\]*(?:\\.[^"\\]*)*\"""", re.DOTALL)
# Each match is a run of plain text, one quoted part, or a quote that is never closed.
_PART = re.compile(rf"""([^\\'"]+)|({QUOTED.pattern})|.+""", re.DOTALL)
_BLANKS = re.compile(r"[ \t\r\n]+")
_ESCAPE = re.compile(r'\\(?:([$`"\\])|\n)')
_OPERATORS = {"&&", "||", "|", ";", "<", ">"}


class _Operator(str):
    """An unquoted operator. A quoted word of the same spelling is a plain string."""


def unquote(part: str) -> str:
    """The text that one match of QUOTED stands for."""
    if part[0] == "\\":
        return part[1]
    return part[1:-1] if part[0] == "'" else _ESCAPE.sub(r"\1", part[1:-1])


def split(command: str) -> list[str]:
    """The words of one simple command. Raises ValueError for anything else."""
    words = list(_words(command))
    if _Operator in map(type, words):
        raise ValueError(f"the shell operator {next(w for w in words if type(w) is _Operator)}")
    return words


def split_list(line: str) -> list[list[str]]:
    """The words of each simple command in a line that joins several with && or ;."""
    commands: list[list[str]] = [[]]
    for word in _words(line, strict=False):
        if type(word) is _Operator and word in ("&&", ";"):
            commands.append([])
        else:
            commands[-1].append(str(word))
    return [words for words in commands if words]


def _words(line: str, strict: bool = True) -> Iterator[str]:
    """Yield a line's words. An unclosed quote is an error if `strict`, or else ends the line."""
    parts: list[str] = []
    is_quoted = False
    for plain, quoted in (found.groups() for found in _PART.finditer(f"{line} ")):
        if plain:
            end, *others = _BLANKS.split(plain)
            parts.append(end)
            if others:
                if is_quoted:
                    yield "".join(parts)
                whole = others[:-1] if is_quoted else ["".join(parts), *others[:-1]]
                yield from (_Operator(w) if w in _OPERATORS else w for w in whole if w)
                parts, is_quoted = others[-1:], False
        elif quoted and quoted != "\\\n":
            parts.append(unquote(quoted))
            is_quoted = True
    if strict and (is_quoted or not plain):
        raise ValueError("an unclosed quote")
