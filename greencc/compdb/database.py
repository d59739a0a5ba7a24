"""Reads compile_commands.json."""

import os
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from msgspec import Struct

from greencc.base import limits
from greencc.base.documents import convert, read_json
from greencc.base.errors import BadInput
from greencc.compdb import shell

_T = TypeVar("_T")
_REMEDY = "give a compile_commands.json, as from `cmake -DCMAKE_EXPORT_COMPILE_COMMANDS=ON`"


@dataclass(frozen=True)
class Entry:
    directory: str  # absolute
    file: str
    arguments: list[str]
    output: str | None = None


class _StoredEntry(Struct):
    directory: str
    file: str
    arguments: list[str] | None = None
    command: str | None = None
    output: str | None = None


def read_database(path: Path) -> list[Entry]:
    entries = read_json(
        path, limits.DATABASE_BYTES, _REMEDY, "split it, or remove repeated entries"
    )
    if not isinstance(entries, list):
        raise BadInput(f"{path} is not an array of entries", _REMEDY)
    return build_each(entries, lambda entry: _entry(entry, path.parent), f"{path}: entry")


def _entry(value: object, base: Path) -> Entry:
    entry = convert(value, _StoredEntry)
    key, words = "arguments", entry.arguments
    if words is None:
        if entry.command is None:
            raise ValueError("it has neither `arguments` nor `command`")
        try:
            key, words = "command", shell.split(entry.command)
        except ValueError as error:
            raise ValueError(f"it has {error} in its `command`") from error
    check_command(key, words)
    check_words(directory=entry.directory, file=entry.file, output=entry.output)
    words = list(map(sys.intern, words))  # most are those of every entry
    return Entry(os.path.abspath(base / entry.directory), entry.file, words, entry.output)


def build_each(values: list[object], build: Callable[[object], _T], place: str) -> list[_T]:
    """Build each value of a JSON array. A ValueError is reported with `place` and the index."""
    built = []
    for index, value in enumerate(values):
        try:
            built.append(build(value))
        except ValueError as error:
            raise BadInput(f"{place} {index}: {error}", "correct it, or remove it") from error
    return built


def check_command(key: str, words: list[str]) -> None:
    if not words or not words[0]:
        raise ValueError(f"it names no program in `{key}`")
    check_words(**{key: words})


def check_words(**fields: Iterable[str] | None) -> None:
    """Raise ValueError for an empty name, or for words that the operating system does not take."""
    for key, words in fields.items():
        if words == "" or b"\0" in os.fsencode("".join(words or ())):
            raise ValueError(f"it has an empty or unusable `{key}`")
