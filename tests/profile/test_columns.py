"""Tables that are kept by column read as rows, and a stored one that is damaged is refused."""

import gzip
import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from greencc.base.arrays import group
from greencc.base.errors import BadInput
from greencc.profile.columns import Table
from greencc.profile.model import Block
from greencc.profile.store import read_profile, write_profile
from tests.released.expected import RELEASE

ROWS = [
    Block(
        n, n // 3, 2**62 * (n % 2) + n, 1, 1, 0, n**6 if n % 5 else None, 0, n / 7, file, n or None
    )
    for n, file in enumerate(["é.c", None, "", "b.c"] * 150)
]


@pytest.fixture
def whole():
    Path("old").write_bytes(gzip.decompress((RELEASE / "measured.greencc.gz").read_bytes()))
    write_profile(profile := read_profile(Path("old")), Path("p"))
    return profile


def edited(statement, *values):
    with closing(sqlite3.connect("p", isolation_level=None)) as database:
        assert database.execute(statement, values).rowcount
    return read_profile(Path("p"))


def test_a_table_reads_as_the_list_that_it_was_made_from():
    table = Table.of(Block, ROWS[:100]) + ROWS[100:]
    assert list(table) == ROWS
    assert [table[at] for at in range(-600, 600)] == 2 * ROWS
    assert table[250:300:7] == ROWS[250:300:7]
    with pytest.raises(IndexError):
        table[600]
    with pytest.raises(AttributeError):
        table[0].joules = 1


@pytest.mark.parametrize("rows", [slice(None), slice(3, 4), slice(1, 2)])
def test_every_value_is_stored(whole, rows):
    whole.runs[0].blocks = Table.of(Block, ROWS)[rows]
    write_profile(whole, Path("p"))
    assert list(read_profile(Path("p")).runs[0].blocks) == ROWS[rows]


def test_a_missing_column_takes_its_default_and_an_unknown_one_is_passed_over(whole):
    older = edited("UPDATE columns SET name = 'later' WHERE name = 'user_line'")
    assert set(older.runs[0].instructions.values("user_line")) == {None}
    assert older.runs[0].blocks == whole.runs[0].blocks


@pytest.mark.parametrize(
    ("change", "name", "cause"),
    [
        ("name = 'other'", "address", "no such column: address"),
        ("length = length + 1", "address", "wrong length"),
        ("length = 1 << 62", "address", ""),
        ("length = 'many'", "address", ""),
        ("form = 'f8'", "text", "cannot have the form"),
        ("form = NULL", "joules", "cannot have the form"),
        ("numbers = substr(numbers, 1, length(numbers) - 2)", "joules", "wrong length"),
        ("numbers = x'00112233'", "joules", "decompressing"),
        ("numbers = 7", "joules", ""),
        ("texts = NULL", "text", "decompressing"),
        (f"texts = x'{zlib.compress(bytes(1)).hex()}'", "text", "lost some of its texts"),
        ("run = 9", "address", "no such column"),
    ],
)
def test_a_damaged_column_is_refused(whole, change, name, cause):
    with pytest.raises(BadInput, match=f"is damaged.*{cause}.*record it again"):
        edited(f"UPDATE columns SET {change} WHERE of = 'instructions' AND name = ?", name)


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("joules", np.nan, "joules cannot be nan"),
        ("joules", -1.0, "joules cannot be -1"),
        ("samples", -1, "samples cannot be -1"),
        ("block", 10**6, "some of its blocks are missing"),
        ("block", 0.5, "block must be a whole number"),
    ],
)
def test_an_edited_profile_is_checked_value_by_value(whole, name, value, cause):
    (run, *_) = whole.runs
    run.instructions = run.instructions.replace(**{name: np.full(len(run.instructions), value)})
    write_profile(whole, Path("p"))
    with pytest.raises(BadInput, match=cause):
        edited("UPDATE runs SET exit_code = 3")


def test_rows_are_grouped_as_a_dictionary_would():
    chance = np.random.default_rng(1)
    values = [[-1, 0, 5], [-(2**63), 2**63 - 1], [0, 2**40], [7, 2**41]]
    columns = [chance.choice(np.array(its), 500) for its in values]
    known = {}
    expected = [known.setdefault(key, len(known)) for key in zip(*columns, strict=True)]
    groups = group(*columns)
    assert groups.of.tolist() == expected
    assert groups.first.tolist() == [expected.index(number) for number in range(len(known))]
