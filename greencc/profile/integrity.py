"""Tells a sound profile from a damaged one: by its checksum or, where it has none, row by row."""

import zlib
from collections.abc import Collection
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from greencc.base import limits
from greencc.base.documents import convert
from greencc.profile.columns import NONE, Table
from greencc.profile.model import BY_COLUMN, REFERENCES, TABLES, Profile, Run, Totals

# SQLite's header has counters that may hold any value, and that rise when it edits the file. They
# are given the checksum and its negative, so they add up to zero until then.
_HEADER_BYTES = 100
_CHANGE_COUNTERS, _SCHEMA_COUNTER = (24, 92), 40
_WORD = 2**32

_SHARED = ("functions", "threads", "regions")
_SIGNED = ("pid", "tid", "address", "start_seconds", "end_seconds")


def seal(path: Path) -> None:
    with open(path, "r+b") as file:
        checksum = _checksum(file)
        values = dict.fromkeys(_CHANGE_COUNTERS, checksum) | {_SCHEMA_COUNTER: -checksum % _WORD}
        for at, value in values.items():
            file.seek(at)
            file.write(value.to_bytes(4, "big"))


def is_sealed(path: Path) -> bool:
    """False if it was edited, or is older than checksums. Raises ValueError if it is damaged."""
    with open(path, "rb") as file:
        header = file.read(_HEADER_BYTES)
        stored, negative = (
            int.from_bytes(header[at : at + 4], "big")
            for at in (_CHANGE_COUNTERS[0], _SCHEMA_COUNTER)
        )
        if (stored + negative) % _WORD:
            return False
        if stored != _checksum(file):
            raise ValueError("its checksum is wrong")
    return True


def _checksum(file: BinaryIO) -> int:
    file.seek(_HEADER_BYTES)
    checksum = 0
    while chunk := file.read(1 << 20):
        checksum = zlib.crc32(chunk, checksum)
    return checksum


def check(profile: Profile, tables: Collection[str]) -> None:
    """Raises ValueError for whatever a report could stumble over. `tables` are those read."""
    if not profile.command or not profile.folder or "\0" in profile.folder:
        raise ValueError("it names no command or folder")
    for run in profile.runs:
        run.totals = convert(run.totals, Totals, "totals", strict=False)
        for name, row_type in TABLES.items():
            if name in BY_COLUMN:
                _check_columns(getattr(run, name))
            else:  # not strictly, since SQLite gives a bool as 0 or 1
                rows: list[Any] = [
                    convert(row, row_type, name, strict=False) for row in getattr(run, name)
                ]
                setattr(run, name, rows)
        _check_amounts(run)
        _check_references(run, tables)


def _check_columns(table: Table[Any]) -> None:
    for name, kind in table.kinds.items():
        values = table.column(name)
        if kind.type is str and any("\0" in text for text in table.texts(name).values):
            raise ValueError(f"{name} holds a null byte")
        if kind.type is int and values.dtype.kind == "f":
            raise ValueError(f"{name} must be a whole number")
        fit = (values >= -1e-6) | (kind.optional & (values == NONE)) | (name == "address")
        if kind.type is float:
            fit &= (values < limits.NUMBER) & ((values == 0) | (abs(values) >= 1e-100))
        if not fit.all():
            raise ValueError(f"{name} cannot be {values[~fit][0]}")


def _check_amounts(run: Run) -> None:
    tables = [getattr(run, name) for name in TABLES if name not in BY_COLUMN]
    for row in (row for rows in ([run.totals], *tables) for row in rows):
        for name in row.__slots__:
            value = getattr(row, name)
            if isinstance(value, str) and "\0" in value:
                raise ValueError(f"{name} holds a null byte")
            # Sums of joules may come out a rounding error below zero.
            is_amount = isinstance(value, int | float) and name not in _SIGNED
            if is_amount and (value < -1e-6 or 0 < abs(value) < 1e-100):
                raise ValueError(f"{name} cannot be {value}")
    if run.totals.wall_seconds <= 0:
        raise ValueError("a run lasts no time")
    spent = any(f.joules for f in run.functions) or run.instructions.column("joules").any()
    if spent and not run.totals.program_joules:
        raise ValueError("its code has joules, and its total has none")
    traced = run.blocks.column("joules")[run.blocks.column("traced_joules") != 0]
    if len(traced) and (run.totals.traced_seconds is None or not traced.all()):
        raise ValueError("a block has joules from no trace")
    if (run.timeline.column("end_seconds") <= run.timeline.column("start_seconds")).any():
        raise ValueError("a span of its timeline lasts no time")


def _check_references(run: Run, tables: Collection[str]) -> None:
    if not np.array_equal(run.blocks.column("id"), np.arange(len(run.blocks))):
        raise ValueError("its blocks are out of order")
    for table in ("objects", "functions", "frames", "regions"):
        for position, row in enumerate(getattr(run, table)):
            parent = getattr(row, "parent", None)
            if row.id != position or (parent is not None and parent >= position):
                raise ValueError(f"its {table} are out of order")
    for table, references in REFERENCES.items():
        for name, target in references.items():
            rows = getattr(run, table)
            if table in BY_COLUMN:
                last = rows.column(name).max(initial=NONE)
            else:
                last = max(
                    (at for row in rows if (at := getattr(row, name)) is not None), default=NONE
                )
            if target in tables and last >= len(getattr(run, target)):
                raise ValueError(f"some of its {target} are missing")
    for share in run.shares:
        known = share.kind in _SHARED
        if not known or (share.kind in tables and share.row >= len(getattr(run, share.kind))):
            raise ValueError("a share belongs to no row")
