"""Tells a sound profile from a damaged one: by its checksum or, where it has none, row by row."""

import zlib
from collections.abc import Collection
from pathlib import Path
from typing import BinaryIO

from greencc.base.documents import convert
from greencc.profile.model import REFERENCES, TABLES, Profile, Run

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
    # Not strictly, since SQLite gives a bool as 0 or 1.
    profile.runs = [convert(run, Run, strict=False) for run in profile.runs]
    if not profile.command or not profile.folder or "\0" in profile.folder:
        raise ValueError("it names no command or folder")
    for run in profile.runs:
        _check_amounts(run)
        _check_references(run, tables)


def _check_amounts(run: Run) -> None:
    tables = [getattr(run, name) for name in TABLES]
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
    spent = any(f.joules for f in run.functions) or any(i.joules for i in run.instructions)
    if spent and not run.totals.program_joules:
        raise ValueError("its code has joules, and its total has none")
    traced = [block for block in run.blocks if block.traced_joules]
    if traced and (run.totals.traced_seconds is None or not all(b.joules for b in traced)):
        raise ValueError("a block has joules from no trace")


def _check_references(run: Run, tables: Collection[str]) -> None:
    for table in ("objects", "functions", "blocks", "frames", "regions"):
        for position, row in enumerate(getattr(run, table)):
            parent = getattr(row, "parent", None)
            if row.id != position or (parent is not None and parent >= position):
                raise ValueError(f"its {table} are out of order")
    for table, references in REFERENCES.items():
        for name, target in references.items():
            places = (getattr(row, name) for row in getattr(run, table))
            size = len(getattr(run, target))
            if target in tables and any(at is not None and at >= size for at in places):
                raise ValueError(f"some of its {target} are missing")
    for share in run.shares:
        known = share.kind in _SHARED
        if not known or (share.kind in tables and share.row >= len(getattr(run, share.kind))):
            raise ValueError("a share belongs to no row")
