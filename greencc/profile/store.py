"""A profile's file: one SQLite database. docs/profiles.md describes it."""

import json
import sqlite3
from collections.abc import Collection, Iterable
from contextlib import closing
from dataclasses import MISSING, fields
from functools import cache
from operator import attrgetter, itemgetter
from pathlib import Path
from typing import Any

from greencc.base.documents import convert
from greencc.base.errors import BadInput, NotStored
from greencc.base.files import replacing
from greencc.base.notices import Notice
from greencc.base.release import __version__
from greencc.profile import integrity, model
from greencc.profile.header import Header
from greencc.profile.model import TABLES

APPLICATION_ID = 0x47524343  # "GRCC"
FORMAT = 1

_HEADER = [field.name for field in fields(Header)]


def write_profile(profile: model.Profile, path: Path) -> None:
    header = profile.as_json(*_HEADER) | {"written_by": __version__, "warnings": profile.warnings}
    header["notices"] = [vars(notice) for notice in profile.warnings]
    try:
        with replacing(path) as temporary, closing(_create(temporary)) as database:
            database.executescript(
                f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT};"
                "PRAGMA journal_mode = OFF; CREATE TABLE header (key PRIMARY KEY, value);"
            )
            database.executemany(
                "INSERT INTO header VALUES (?, ?)",
                [(key, json.dumps(value)) for key, value in header.items()],
            )
            _write_table(database, "runs", model.Totals, ([run.totals] for run in profile.runs))
            for table, row_type in TABLES.items():
                _write_table(database, table, row_type, map(attrgetter(table), profile.runs))
            database.commit()
            integrity.seal(temporary)
    except sqlite3.Error as error:
        raise NotStored(
            f"cannot write {path}: {error}", "free some space, or name another file"
        ) from error


def _create(path: Path) -> sqlite3.Connection:
    path.touch(exist_ok=False)  # SQLite would not say why it cannot
    return sqlite3.connect(path)


def _write_table(
    database: sqlite3.Connection, table: str, row_type: type, runs: Iterable[list[Any]]
) -> None:
    columns = [field.name for field in fields(row_type)]
    database.execute(f"CREATE TABLE {table} (run, {', '.join(columns)})")
    for number, rows in enumerate(runs):
        database.executemany(
            f"INSERT INTO {table} VALUES ({number}{', ?' * len(columns)})",
            map(attrgetter(*columns), rows),
        )


def read_profile(path: Path, tables: Collection[str] = TABLES) -> model.Profile:
    """The profile, with only the named tables filled in."""
    if not path.is_file():
        raise BadInput(f"there is no profile {path}", f"`greencc run -o {path} PROGRAM` makes one")
    try:
        uri = path.absolute().as_uri() + "?mode=ro&immutable=1"
        with closing(sqlite3.connect(uri, uri=True)) as database:
            database.text_factory = cache(bytes.decode)  # rows repeat a few paths and texts
            return _read(database, path, tables)
    except (sqlite3.Error, ValueError, KeyError, IndexError, TypeError, RecursionError) as error:
        raise BadInput(
            f"{path} is damaged or is not a profile ({error})", "record it again with `greencc run`"
        ) from error


def _read(database: sqlite3.Connection, path: Path, tables: Collection[str]) -> model.Profile:
    def pragma(name: str) -> int:
        return int(database.execute(f"PRAGMA {name}").fetchone()[0])

    if pragma("application_id") != APPLICATION_ID:
        raise ValueError("it lacks greencc's mark")
    if (version := pragma("user_version")) > FORMAT:
        raise BadInput(
            f"{path} has format {version}, and this greencc reads up to {FORMAT}", "upgrade greencc"
        )
    if pragma("page_count") * pragma("page_size") > path.stat().st_size:
        raise ValueError("it is cut short")
    sealed = integrity.is_sealed(path)

    header = {k: json.loads(v) for k, v in database.execute("SELECT key, value FROM header")}
    runs = [model.Run(totals) for _, totals in _read_table(database, "runs", model.Totals)]
    if not runs:
        raise ValueError("it holds no run")
    for table in tables:
        for number, row in _read_table(database, table, TABLES[table]):
            getattr(runs[number], table).append(row)
    profile = model.Profile(**vars(convert(header, Header)), warnings=_notices(header), runs=runs)
    if not sealed:
        integrity.check(profile, tables)
    return profile


def _notices(header: dict[str, Any]) -> list[Notice]:
    """The first release stored sentences alone, so each of those is a trouble of its own."""
    if "notices" in header:
        known = map(itemgetter("code", "cause", "remedy", "subject"), header["notices"])
        return [Notice(*convert(parts, list[str], "notices")) for parts in known]
    sentences = convert(header["warnings"], list[str], "warnings")
    return [Notice("uncoded", text.removesuffix("."), subject=text) for text in sentences]


def _read_table(
    database: sqlite3.Connection, table: str, row_type: type
) -> Iterable[tuple[int, Any]]:
    """Yield each row after its run's number. What an older file lacks takes its default."""
    stored = {column for _, column, *_ in database.execute(f"PRAGMA table_info({table})")}
    if not stored:
        return
    known = fields(row_type)
    defaults = {
        f.name: f.default for f in known if f.name not in stored and f.default is not MISSING
    }
    columns = ", ".join(f":{f.name}" if f.name in defaults else f.name for f in known)
    for row in database.execute(f"SELECT run, {columns} FROM {table} ORDER BY rowid", defaults):
        yield row[0], row_type(*row[1:])
