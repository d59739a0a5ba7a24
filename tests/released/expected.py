"""What the release printed and stored, and the comparison that later versions are held to."""

import csv
import json
import sqlite3
import struct
import zlib
from contextlib import closing, suppress
from itertools import accumulate
from pathlib import Path

import pytest

RELEASE = Path(__file__).with_name("174e066")
PRINTED = json.loads((RELEASE / "printed.json").read_text())
"""By command line."""

# These must stay, but their values may change: sentences, a version, and a path where it ran.
_FREE_TO_CHANGE = {"doubt", "exporter", "path"}


def assert_kept(old, new, where="", free=_FREE_TO_CHANGE):
    """Every key and value of `old` is in `new`, which may have more keys."""
    if isinstance(old, dict):
        assert isinstance(new, dict), where
        assert not old.keys() - new.keys(), where
        for key, value in old.items():
            if key in free:
                assert bool(new[key]) == bool(value), f"{where}.{key}"
            else:
                assert_kept(value, new[key], f"{where}.{key}", free)
    elif isinstance(old, list):
        assert isinstance(new, list), where
        assert len(new) == len(old), where
        for index, pair in enumerate(zip(old, new, strict=True)):
            assert_kept(*pair, f"{where}[{index}]", free)
    elif isinstance(old, float):
        assert new == pytest.approx(old, rel=1e-9, abs=1e-15), where
    else:
        assert new == old, where


def csv_rows(text):
    def value(cell):
        with suppress(ValueError):
            return json.loads(cell)
        return cell

    rows = csv.DictReader(text.splitlines(keepends=True))
    return [{column: value(cell) for column, cell in row.items()} for row in rows]


def _unpacked(column):
    """As docs/reference/profiles.md describes a column."""
    data, length = zlib.decompress(column["numbers"]), column["length"]
    if column["form"] == "f8":
        return [None if number == -1 else number for number in struct.unpack(f"<{length}d", data)]
    steps = (int.from_bytes(data[row::length], "little", signed=True) for row in range(length))
    numbers = [None if number == -1 else number for number in accumulate(steps)]
    if column["texts"] is None:
        return numbers
    texts = zlib.decompress(column["texts"]).decode().split("\0")
    return [None if number is None else texts[number] for number in numbers]


def stored_tables(path):
    """A profile as SQLite reads it, with none of greencc's code."""
    with closing(sqlite3.connect(path)) as database:
        database.row_factory = sqlite3.Row
        names = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        tables = {
            name: [dict(row) for row in database.execute(f"SELECT * FROM {name} ORDER BY rowid")]
            for (name,) in names
        }
    for column in tables.pop("columns", ()):
        rows = tables.setdefault(column["of"], [])
        if not rows or rows[-1]["run"] != column["run"]:
            rows += [{"run": column["run"]} for _ in range(column["length"])]
        for row, value in zip(rows[-column["length"] :], _unpacked(column), strict=True):
            row[column["name"]] = value
    header = {row["key"]: json.loads(row["value"]) for row in tables["header"]}
    del header["written_by"]
    return (
        {name: [] for name in ("blocks", "instructions", "frames", "shares")}
        | tables
        | {"header": header}
    )
