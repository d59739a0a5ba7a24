"""The pprof export, as `protoc` decodes it by pprof's own definition of the format.

scripts/check_exports.py gives it to pprof itself, which is too large to install for every check.
"""

import ast
import gzip
import os
import pty
import shutil
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from greencc.profile.store import read_profile, write_profile
from greencc.reports.pprof import stack_lines
from tests.support.commands import PROGRAMS, report

DEFINITION = Path("/usr/share/gocode/src/github.com/google/pprof/proto")


def decoded(data):
    """Each field of a message is a list, as if it were repeated."""
    if not (shutil.which("protoc") and DEFINITION.is_dir()):
        pytest.skip("protobuf-compiler or golang-github-google-pprof-dev is not installed")
    command = ["protoc", f"-I{DEFINITION}", "--decode=perftools.profiles.Profile", "profile.proto"]
    text = subprocess.check_output(command, input=gzip.decompress(data)).decode()
    messages = [defaultdict(list)]
    for line in map(str.strip, text.splitlines()):
        key, _, value = line.partition(": ")
        assert not key[0].isdigit(), "the definition has no such field"
        if line == "}":
            messages.pop()
        elif not value:
            messages[-1][line.removesuffix(" {")].append(inner := defaultdict(list))
            messages.append(inner)
        elif value.startswith('"'):
            messages[-1][key].append(ast.literal_eval(f"b{value}").decode())
        else:
            messages[-1][key].append(value == "true" or int(value))
    return messages[0]


class Export:
    """`samples` has each one's nanojoules, and its (function, file, line)s, innermost first."""

    def __init__(self, show, path, *options):
        show("report", path, "--format", "pprof", "-o", "out", *options)
        self.fields = fields = decoded(Path("out").read_bytes())
        self.strings = strings = fields["string_table"]
        assert strings[0] == ""
        by_id = {
            table: {row["id"][0]: row for row in fields[table]}
            for table in ("function", "location", "mapping")
        }
        assert all(len(rows) == len(fields[table]) for table, rows in by_id.items())

        def lines(number):
            location = by_id["location"][number]
            assert all(mapping in by_id["mapping"] for mapping in location["mapping_id"])
            for line in location["line"]:
                owner = by_id["function"][line["function_id"][0]]
                name, file = (strings[sum(owner[key])] for key in ("name", "filename"))
                yield name, file, sum(line["line"])

        self.samples = [
            (*sample["value"], [line for at in sample["location_id"] for line in lines(at)])
            for sample in fields["sample"]
        ]
        self.comments = [strings[at] for at in fields["comment"]]
        ((self.kind, self.unit),) = (
            (strings[kind["type"][0]], strings[kind["unit"][0]]) for kind in fields["sample_type"]
        )

    def by(self, keys_of):
        sums = Counter()
        for value, stack in self.samples:
            sums.update(dict.fromkeys(keys_of(stack), value))
        return sums


def assert_same(found, rows, key_of, amount="joules"):
    expected = Counter()
    for row in rows:
        expected[key_of(row)] += row[amount] * 1e9
    keys = {*found, *expected}
    assert {k: found[k] for k in keys} == pytest.approx({k: expected[k] for k in keys}, abs=50)


def assert_matches(export, document):
    total = sum(value for value, _ in export.samples)
    assert total == pytest.approx(document["energy"]["program_joules"] * 1e9, abs=1)
    assert_same(export.by(lambda s: [s[0][0]]), document["functions"], lambda row: row["name"])
    in_source = [row for row in document["lines"] if not row["file"].startswith("[")]
    lines = export.by(lambda stack: [stack[0][1:]] if stack[0][1] else [])
    assert_same(lines, in_source, lambda row: (row["file"], row["line"] or 0))


@pytest.mark.parametrize("options", ["", "--region sort", "--from 0.02", "--per leaf"])
def test_it_has_the_functions_and_lines_of_the_json_report(show, threaded, options):
    export, document = Export(show, threaded, *options.split()), report(threaded, *options.split())
    assert_matches(export, document)
    inclusive = export.by(lambda stack: [name for name, _, _ in stack])
    names = Counter(row["name"] for row in document["functions"])
    for row in (row for row in document["functions"] if names[row["name"]] == 1):
        assert inclusive[row["name"]] == pytest.approx(row["inclusive_joules"] * 1e9, abs=200)
    assert (export.kind, export.unit) == ("energy_from_modelled_total", "nJ")
    assert "apportioned from a total modelled from CPU time" in export.comments[0]
    assert not document["part"] or document["part"]["name"] in export.comments[0]


def test_a_line_of_a_header_is_inlined_in_the_users_line(show, threaded):
    export, document = Export(show, threaded), report(threaded)

    def nearest_of_the_users(stack):
        return [line[1:] for line in stack if line[1].endswith("in_a_thread.cpp")][:1]

    source = (PROGRAMS / "reports/sorts_in_a_thread.cpp").read_text().splitlines()
    caused, flat = export.by(nearest_of_the_users), export.by(lambda stack: [stack[0][1:]])
    for call in ("std::sort(", "std::transform("):
        (row,) = (r for r in document["causes"] if r["line"] and call in source[r["line"] - 1])
        line = row["file"], row["line"]
        assert flat[line] < caused[line] == pytest.approx(row["joules"] * 1e9, abs=200)


def leaf_lines(export):
    """By caller, the share of its energy in `leaf` that is in the first of the two loops."""
    source = (PROGRAMS / "reports/sorts_in_a_thread.cpp").read_text().splitlines()
    second = next(n for n, text in enumerate(source, 1) if "i < quotients" in text)
    pairs = export.by(
        lambda s: [(s[1][0], s[0][2] < second)] if s[0][0] == "leaf" and s[0][2] and s[1:] else []
    )
    return [pairs[by, True] / (pairs[by, True] + pairs[by, False]) for by in ("light", "heavy")]


def test_each_caller_has_the_lines_that_were_sampled_under_it(show, threaded):
    light, heavy = leaf_lines(Export(show, threaded))
    assert light > heavy + 0.5


def test_without_a_timeline_callers_share_lines_evenly_and_it_says_so(show, threaded, monkeypatch):
    profile, threaded = read_profile(threaded), Path("p")
    profile.runs[0].timeline = []
    write_profile(profile, threaded)
    export = Export(show, threaded)
    light, heavy = leaf_lines(export)
    assert 0 < light == pytest.approx(heavy, abs=1e-4)
    assert any("which caller ran which line" in comment for comment in export.comments)

    monkeypatch.setattr(stack_lines, "MOST_PAIRS", 0)
    small = Export(show, threaded)
    assert len(small.samples) < len(export.samples)
    assert_matches(small, report(threaded))
    callers = [its.by(lambda stack: [stack[-1]]) for its in (small, export)]
    assert callers[0] == pytest.approx(callers[1], abs=200)


@pytest.mark.parametrize("name", ["measured", "merged", "traced"])
def test_a_released_profile_is_exported(show, released, name):
    export, document = Export(show, released(name)), report(name)
    assert_matches(export, document)
    assert export.kind == f"energy_from_{document['basis']}_total"
    assert [f"Warning: {text}" for text in document["warnings"]] == [
        comment for comment in export.comments if comment.startswith("Warning")
    ]


def test_odd_names_stay_text(show, odd):
    export = Export(show, odd)
    assert all(text.isprintable() for text in export.strings)
    assert "=1|<script>alert('x')</script>;\\x1b[31m" in export.strings


def test_it_goes_to_a_pipe_but_not_to_a_terminal(show, threaded, monkeypatch):
    for to_terminal in (False, True):
        ours, theirs = pty.openpty() if to_terminal else os.pipe()
        os.set_blocking(ours, False)
        with open(ours, "rb", buffering=0) as reader, open(theirs, "w") as writer:
            with monkeypatch.context() as patch:
                patch.setattr(sys, "stdout", writer)
                said = show("report", threaded, "--format", "pprof", status=2 * to_terminal)
            writer.flush()
            written = reader.read(1 << 16)
        if to_terminal:
            assert "add -o FILE" in said and not written
        else:
            assert decoded(written)["sample"]
