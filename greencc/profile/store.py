"""A profile's file: one SQLite database. docs/reference/profiles.md describes it."""

import json
import os
import sqlite3
import zlib
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from itertools import groupby, product
from operator import attrgetter, itemgetter
from pathlib import Path
from typing import Any

import msgspec

from greencc.base.documents import convert
from greencc.base.errors import BadInput, NotStored
from greencc.base.files import replacing
from greencc.base.notices import Notice
from greencc.base.release import __version__
from greencc.profile import integrity, model
from greencc.profile.columns import Table, column_of, kinds
from greencc.profile.header import Header
from greencc.profile.model import BY_COLUMN, TABLES
from greencc.profile.packing import pack, unpack

APPLICATION_ID = 0x47524343  # "GRCC"
FORMAT = 2

_HEADER = [field.name for field in fields(Header)]
_PACKED = [*BY_COLUMN, "functions", "frames", "shares"]
"""The tables that grow with the code that ran."""
_MOST_THREADS = 4
_DAMAGE = (ValueError, KeyError, IndexError, TypeError, OverflowError, RecursionError, zlib.error)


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
            _write_runs(database, profile.runs)
            database.commit()
            integrity.seal(temporary)
    except sqlite3.Error as error:
        raise NotStored(
            f"cannot write {path}: {error}", "free some space, or name another file"
        ) from error


def _create(path: Path) -> sqlite3.Connection:
    path.touch(exist_ok=False)  # SQLite would not say why it cannot
    return sqlite3.connect(path)


def _threads() -> ThreadPoolExecutor:
    """zlib and numpy let other threads run."""
    return ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), _MOST_THREADS))


def _write_runs(database: sqlite3.Connection, runs: list[model.Run]) -> None:
    with _threads() as pool:
        jobs = {}
        for (number, run), table in product(enumerate(runs), _PACKED):
            rows = getattr(run, table)
            rows = rows if table in BY_COLUMN else Table.of(TABLES[table], rows)
            for name, kind in rows.kinds.items() if rows else ():
                column = rows.texts(name) if kind.type is str else rows.column(name)
                jobs[number, table, name, len(rows)] = pool.submit(pack, column)
        _write_table(database, "runs", model.Totals, ([run.totals] for run in runs))
        for table, row_type in TABLES.items():
            if table not in _PACKED:
                _write_table(database, table, row_type, map(attrgetter(table), runs))
        database.execute("CREATE TABLE columns (run, of, name, length, form, numbers, texts)")
        database.executemany(
            "INSERT INTO columns VALUES (?, ?, ?, ?, ?, ?, ?)",
            ((*key, *job.result()) for key, job in jobs.items()),
        )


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
    except (sqlite3.Error, msgspec.ValidationError, *_DAMAGE) as error:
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
    totals = _read_table(database, "runs", model.Totals)
    runs = [model.Run(model.Totals(*row[1:])) for row in totals]
    if not runs:
        raise ValueError("it holds no run")
    for table in tables:
        if table in _PACKED and version > 1:
            for number, rows in _read_columns(database, table):
                setattr(runs[number], table, rows if table in BY_COLUMN else list(rows))
        elif table in BY_COLUMN:
            for number, rows in _read_as_columns(database, table):
                setattr(runs[number], table, rows)
        else:
            lists, row_type = [getattr(run, table) for run in runs], TABLES[table]
            for row in _read_table(database, table, row_type):
                lists[row[0]].append(row_type(*row[1:]))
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


def _defaults(row_type: type) -> dict[str, Any]:
    if is_dataclass(row_type):
        return {f.name: f.default for f in fields(row_type) if f.default is not MISSING}
    return {f.name: f.default for f in msgspec.structs.fields(row_type) if not f.required}


def _read_table(database: sqlite3.Connection, table: str, row_type: type) -> Iterable[Any]:
    """Return each row after its run's number. What an older file lacks takes its default."""
    stored = {column for _, column, *_ in database.execute(f"PRAGMA table_info({table})")}
    if not stored:
        return ()
    defaults = {name: value for name, value in _defaults(row_type).items() if name not in stored}
    columns = ", ".join(f":{n}" if n in defaults else n for n in row_type.__annotations__)
    return database.execute(f"SELECT run, {columns} FROM {table} ORDER BY rowid", defaults)


def _read_as_columns(database: sqlite3.Connection, table: str) -> Iterator[tuple[int, Table[Any]]]:
    """Format 1 stored every table row by row."""
    row_type = TABLES[table]
    for number, rows in groupby(_read_table(database, table, row_type), itemgetter(0)):
        _, *stored = zip(*rows, strict=True)
        columns = {}
        for (name, kind), values in zip(kinds(row_type).items(), stored, strict=True):
            hint = list[row_type.__annotations__[name]]  # type: ignore[name-defined]
            # Not strictly, since SQLite gives a bool as 0 or 1.
            columns[name] = column_of(msgspec.convert(values, hint, strict=False), kind)
        yield number, Table(row_type, columns)


def _read_columns(database: sqlite3.Connection, table: str) -> Iterator[tuple[int, Table[Any]]]:
    row_type, known = TABLES[table], kinds(TABLES[table])
    query = "SELECT run, name, length, form, numbers, texts FROM columns WHERE of = ? ORDER BY run"
    for number, rows in groupby(database.execute(query, [table]), itemgetter(0)):
        stored = {name: (tuple(data), length) for _, name, length, *data in rows if name in known}
        defaults = _defaults(row_type)
        if missing := [name for name in known if name not in stored and name not in defaults]:
            raise ValueError(f"no such column: {missing[0]}")
        with _threads() as pool:
            jobs = {n: pool.submit(unpack, *its, n, known[n]) for n, its in stored.items()}
        columns = {name: job.result() for name, job in jobs.items()}
        length = next(iter(stored.values()))[1]
        for name in known.keys() - stored.keys():
            columns[name] = column_of([defaults[name]] * length, known[name])
        yield number, Table(row_type, columns)
