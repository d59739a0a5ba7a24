"""Reads compile_commands.json."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from greencc.base import limits
from greencc.base.documents import read_json
from greencc.base.errors import BadInput
from greencc.compdb import shell
from greencc.compdb.jsonfile import Fields

_REMEDY = "give a compile_commands.json, as from `cmake -DCMAKE_EXPORT_COMPILE_COMMANDS=ON`"


@dataclass(frozen=True)
class Entry:
    directory: str  # absolute
    file: str
    arguments: list[str]
    output: str | None = None


def read_database(path: Path) -> list[Entry]:
    entries = read_json(
        path, limits.DATABASE_BYTES, _REMEDY, "split it, or remove repeated entries"
    )
    if not isinstance(entries, list):
        raise BadInput(f"{path} is not an array of entries", _REMEDY)
    return [
        _entry(Fields(entry, f"{path}: entry {index}"), path.parent)
        for index, entry in enumerate(entries)
    ]


def _entry(fields: Fields, base: Path) -> Entry:
    return Entry(
        directory=os.path.abspath(base / fields.text("directory")),
        file=fields.text("file"),
        arguments=list(map(sys.intern, _arguments(fields))),  # most are those of every entry
        output=fields.text("output") if fields.has("output") else None,
    )


def _arguments(fields: Fields) -> list[str]:
    if fields.has("arguments"):
        return fields.command("arguments")
    if not fields.has("command"):
        raise fields.error('has neither "arguments" nor "command"')
    try:
        words = shell.split(fields.text("command"))
    except ValueError as error:
        raise fields.error(f'has {error} in its "command"') from error
    if not words or not words[0]:
        raise fields.error('names no program in "command"')
    return words
