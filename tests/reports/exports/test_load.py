"""`greencc.load`. scripts/check_exports.py gives its tables to pandas itself."""

import shutil
import sys
from collections import Counter
from pathlib import Path
from typing import get_type_hints

import pytest

import greencc
from tests.docs.pages import example
from tests.support.commands import report, sh

TABLES = "functions lines files causes reasons blocks calls threads regions repeats ranks power"
ONLY_IN_SOME_PROFILES = {"traced", "traced_joules", "inexact"}


def assert_is_the_json_report(profile, document):
    assert profile.program_joules == document["energy"]["program_joules"]
    assert profile.total_joules == document["energy"]["total_joules"]
    assert list(profile.warnings) == document["warnings"]
    assert profile.basis == document["basis"]
    ends = tuple(document["energy"][f"program_{end}_joules"] for end in ("low", "high"))
    assert profile.model_range_joules == (ends if document["model"] else None)
    for name in TABLES.split():
        rows = [row for row in document[name] if row.get("kind") != "process"]
        for row, expected in zip(getattr(profile, name), rows, strict=True):
            expected = dict.fromkeys(ONLY_IN_SOME_PROFILES) | expected | {"basis": profile.basis}
            assert row._asdict() == {key: expected[key] for key in row._fields}
        for row in getattr(profile, name)[:20]:
            for key, kind in get_type_hints(type(row)).items():
                value = getattr(row, key)
                assert isinstance(value, kind) or (type(value) is int and isinstance(0.0, kind))


@pytest.mark.parametrize(
    ("keywords", "options"),
    [
        ({}, ""),
        ({"per": 4}, "--per 4"),
        ({"region": ["sort", "[outside]"]}, "--region sort --region [outside]"),
        ({"from_seconds": 0.02, "to_seconds": 900}, "--from 0.02 --to 900"),
    ],
)
def test_its_tables_are_those_of_the_json_report(threaded, keywords, options):
    profile, document = greencc.load(threaded, **keywords), report(threaded, *options.split())
    assert_is_the_json_report(profile, document)
    assert profile.part == (document["part"] and document["part"]["name"])
    for table in (profile.functions, profile.lines, profile.threads, profile.timeline):
        assert sum(row.joules for row in table) == pytest.approx(profile.program_joules)


@pytest.mark.parametrize("name", ["measured", "modelled", "merged", "traced"])
def test_a_released_profile_opens(released, name):
    profile = greencc.load(str(released(name)))
    assert_is_the_json_report(profile, report(name))
    assert profile.functions and profile.timeline == ()


def test_the_timeline_names_threads_regions_and_functions(threaded):
    profile, joules = greencc.load(threaded), Counter()
    for row in profile.timeline:
        joules[row.tid] += row.joules
    threads = [thread for thread in profile.threads if thread.tid]
    assert [joules[thread.tid] for thread in threads] == pytest.approx([t.joules for t in threads])
    ((tid, region),) = {(row.tid, row.region) for row in profile.timeline if row.function == "leaf"}
    assert region == "count"
    assert {row.tid for row in greencc.load(threaded, thread=tid).timeline} == {tid}


def test_it_is_read_only(threaded):
    profile = greencc.load(threaded)
    assert isinstance(profile, greencc.Profile) and isinstance(profile.functions, tuple)
    for owner, name in ((profile, "basis"), (profile, "lines"), (profile.functions[0], "joules")):
        with pytest.raises(AttributeError):
            setattr(owner, name, None)


def test_what_cannot_be_used_is_an_error_with_a_remedy(threaded):
    Path("text").write_text("no profile")
    for path, keywords in (("absent", {}), ("text", {}), (None, {}), (threaded, {"region": "no"})):
        with pytest.raises(greencc.GreenccError) as caught:
            greencc.load(path, **keywords)
        assert caught.value.remedy


def test_the_manuals_example_runs_and_only_it_imports_numpy(threaded):
    shutil.copy(threaded, "app.greencc")
    first, _, rest = example("docs/guides/exports.md", "python").partition("\n")
    code = f"{first}; import sys; assert 'numpy' not in sys.modules\n{rest}"
    assert greencc.load(threaded).functions[0].name in sh(sys.executable, "-c", code).stdout
