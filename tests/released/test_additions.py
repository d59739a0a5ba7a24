"""A profile outlives additions to its format: what it lacks takes its default, if there is one."""

import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from greencc.base.errors import BadInput
from greencc.profile.store import read_profile

WHOLE = Path("merged.greencc")


def edited(statement):
    path = Path("older.greencc")
    path.write_bytes(WHOLE.read_bytes())
    with closing(sqlite3.connect(path)) as database:
        database.executescript(statement)
    return read_profile(path)


def test_a_missing_column_takes_its_default():
    expected = read_profile(WHOLE)
    for run in expected.runs:
        assert any(row.samples for row in run.functions)
        run.functions = [replace(row, samples=0) for row in run.functions]
    assert edited("ALTER TABLE functions DROP COLUMN samples") == expected


def test_a_missing_table_is_empty():
    expected = read_profile(WHOLE)
    for run in expected.runs:
        assert run.threads
        run.threads = []
        run.shares = [share for share in run.shares if share.kind != "threads"]
    assert edited("DROP TABLE threads; DELETE FROM shares WHERE kind = 'threads'") == expected


def test_a_missing_header_key_takes_its_default():
    older = edited("DELETE FROM header WHERE key IN ('ranks', 'partial', 'trace')")
    assert older == replace(read_profile(WHOLE), ranks=[], partial=False, trace=None)


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("ALTER TABLE functions DROP COLUMN name", "no such column: name"),
        ("ALTER TABLE runs DROP COLUMN exit_code", "no such column: exit_code"),
        ("DELETE FROM header WHERE key = 'sampler'", "sampler"),
        ("DROP TABLE runs", "it holds no run"),
        ("DROP TABLE objects", "some of its objects are missing"),
    ],
)
def test_lacking_what_has_no_default_is_damage(statement, cause):
    with pytest.raises(BadInput, match=f"is damaged.*{cause}"):
        edited(statement)
