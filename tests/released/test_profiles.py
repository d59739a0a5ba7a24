"""Every reader opens the release's profiles whole."""

import html
import json
from pathlib import Path

import pytest

from greencc.profile.store import read_profile, write_profile
from tests.released.expected import PRINTED, assert_kept, csv_rows, stored_tables
from tests.support.tab import with_packed_texts

PROFILES = ["measured", "modelled", "rank0", "rank1", "merged", "traced"]
# For each --by, a column of its CSV whose values the text shows too.
LABELS = {
    "function": "name",
    "line": "file",
    "cause": "file",
    "call": "callee",
    "block": "function",
    "file": "file",
    "thread": "name",
    "region": "name",
    "repeat": "repeat",
    "rank": "host",
}


def without_prose(callgrind):
    return [line for line in callgrind.splitlines() if not line.startswith(("creator:", "desc:"))]


def with_counts_as_their_own_whole(document):
    """The release wrongly took the counted code for the whole program, and failed savings."""
    for test in document.get("tests", ()):
        counts = test["checks"]["counts"]
        counts["whole_joules"] *= counts["covered_share"] or 1
    return document


@pytest.mark.parametrize("line", PRINTED)
def test_a_command_prints_every_value_that_the_release_did(greencc, line):
    old, new = PRINTED[line], greencc(line)
    if isinstance(old, dict):
        assert_kept(old, with_counts_as_their_own_whole(json.loads(new)))
    elif "--format csv" in line:
        assert_kept(csv_rows(old), csv_rows(new))
    else:
        assert without_prose(new) == without_prose(old)


def test_the_profiles_fill_every_table_and_header_key():
    stored = [stored_tables(f"{name}.greencc") for name in PROFILES]
    assert all(stored[0].values())
    headers = [tables["header"] for tables in stored]
    assert {key for key in headers[0] if not any(header[key] for header in headers)} == {"partial"}


@pytest.mark.parametrize("name", PROFILES)
def test_every_stored_value_is_read(name):
    path, copy = Path(f"{name}.greencc"), Path("copy.greencc")
    write_profile(read_profile(path), copy)
    assert_kept(stored_tables(path), stored_tables(copy), free=())


@pytest.mark.parametrize("form", ["text", "markdown"])
@pytest.mark.parametrize("by", LABELS)
def test_a_table_shows_every_row(greencc, form, by, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    path = "merged.greencc" if by == "rank" else "measured.greencc"
    shown = greencc(f"report {path} --format {form} --by {by} --top 0").replace("\\", "")
    rows = csv_rows(PRINTED[f"report {path} --format csv --by {by}"])
    labels = {str(row[LABELS[by]]).rpartition("/")[2] for row in rows} - {""}
    assert labels
    assert not [label for label in labels if label not in html.unescape(shown)]


@pytest.mark.parametrize("name", ["measured", "modelled", "merged", "traced"])
def test_the_page_has_every_function_its_source_and_the_warnings(greencc, name):
    page = greencc(f"report {name}.greencc --format html --source-dir sources")
    page = with_packed_texts(html.unescape(page))
    old = PRINTED[f"report {name}.greencc --format json"]
    assert old["warnings"]
    for text in (*(row["name"] for row in old["functions"]), *old["warnings"], "3 * n + 1"):
        assert text in page


@pytest.mark.parametrize(("name", "calls"), [("measured", "7,129,698"), ("merged", "14.3 M")])
def test_annotate_shows_source_assembly_and_counts(greencc, name, calls):
    shown = greencc(f"annotate {name}.greencc triple --source-dir sources")
    (line,) = (line for line in shown.splitlines() if "return 3 * n + 1" in line)
    assert calls in line
    assert "lea eax, [rdi + rdi*2]" in shown


def test_the_ranks_merge_as_they_did(greencc):
    greencc("merge rank0.greencc rank1.greencc -o again.greencc")
    assert_kept(stored_tables("merged.greencc"), stored_tables("again.greencc"), free=())


def test_the_blocks_make_the_same_dataset(greencc):
    greencc("dataset measured.greencc traced.greencc -o again.csv")
    assert_kept(*(csv_rows(Path(name).read_text()) for name in ("dataset.csv", "again.csv")))


@pytest.mark.parametrize("name", ["measured", "modelled", "merged", "traced"])
def test_advice_says_what_an_old_profile_lacks(greencc, name):
    document = json.loads(greencc(f"advise {name}.greencc --format json"))
    assert "call-through-plt" in document["not_sought"]
    assert any("has no names for its calls" in n["cause"] for n in document["notices"])
