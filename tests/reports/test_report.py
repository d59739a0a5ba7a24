import csv
import io
import os
import shutil
import sqlite3
from pathlib import Path

import pytest

from greencc.base.words import quantity
from tests.support.commands import SAMPLES, build, function, profile, report, sh


@pytest.fixture(scope="module")
def stored(built, tmp_path_factory):
    """A profile whose program is gone, and the summary that was printed for it."""
    folder = tmp_path_factory.mktemp("stored")
    # A chance sample in the system's stripped libstdc++ would add a warning to the summary.
    linked = "-static-libstdc++", "-static-libgcc"
    program = shutil.copy(built(SAMPLES / "raytrace/raytrace.cpp", *linked), folder)
    summary = sh("greencc", "run", "-o", folder / "p", program, "200", env=_columns(80)).stderr
    os.unlink(program)
    return folder / "p", summary


def _columns(count):
    return os.environ | {"COLUMNS": str(count)}


def test_the_summary_fits_one_screen(stored):
    lines = stored[1].splitlines()
    assert len(lines) <= 24
    # The lines from there on hold paths, which are never wrapped.
    assert max(map(len, stored[1].partition("More: ")[0].splitlines())) <= 80
    assert "modelled" in lines[2]
    assert "measured" not in stored[1]
    assert "██████████" in stored[1]


def test_json_has_the_contract_keys(stored):
    document = report(stored[0])
    assert (document["schema"], document["tracer"], document["exit_code"]) == (1, "sample", 0)
    assert (document["meter"], document["basis"]) == ("model", "modelled")
    assert document["energy"]["total_joules"] == pytest.approx(
        document["cpu_seconds"] * document["model"]["watts"]
    )
    for table, keys in {
        "functions": "name object file line calls instructions cpu_seconds joules",
        "lines": "file line joules",
        "blocks": "function object address count joules",
    }.items():
        assert all(row.keys() >= set(keys.split()) for row in document[table])
    main = function(document, "main")
    assert (main["object"], main["calls"]) == ("raytrace", 1)
    assert "int main" in Path(main["file"]).read_text().splitlines()[main["line"] - 1]
    assert not any(row["name"].startswith("_Z") for row in document["functions"])
    for table in ("functions", "lines", "files"):
        counted = sum(row["instructions"] or 0 for row in document[table])
        assert counted == document["counted"]["instructions"]


@pytest.mark.parametrize("by", ["function", "line", "block", "file"])
def test_csv_and_text_show_the_rows_of_json(stored, by):
    expected = report(stored[0])[f"{by}s"]
    sh("greencc", "report", stored[0], "--by", by, "--format", "csv", "-o", "out.csv")
    rows = list(csv.DictReader(io.StringIO(Path("out.csv").read_text())))
    assert [float(row["joules"]) for row in rows] == [row["joules"] for row in expected]
    assert {row["basis"] for row in rows} == {"modelled"}
    text = sh("greencc", "report", stored[0], "--by", by, "--top", "1").stdout
    assert f"\n{quantity(expected[0]['joules'], 'J')}" in text.replace("\n ", "\n")
    assert f"and {len(expected) - 1:,} more" in text


def test_a_terminal_without_unicode(stored):
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert "##########" in sh("greencc", "report", stored[0], env=environment).stdout


def test_odd_names_stay_text():
    name = "=caf\udce9 \x1b[31m"
    profile(build("branchy.c", output=name))
    for form in ("text", "csv"):
        assert "\x1b" not in sh("greencc", "report", "profile.greencc", "--format", form).stdout
    assert ",'=caf" in sh("greencc", "report", "profile.greencc", "--format", "csv").stdout


def _newer(path):
    with sqlite3.connect(path) as database:
        database.execute("PRAGMA user_version = 99")


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (Path.unlink, "there is no profile"),
        (lambda path: path.write_text(""), "not a profile"),
        (lambda path: path.write_text("hello" * 100), "not a profile"),
        (lambda path: os.truncate(path, path.stat().st_size - 100), "damaged"),
        (lambda path: os.truncate(path, 8192), "damaged"),
        (_newer, "upgrade greencc"),
    ],
)
def test_a_bad_profile_gets_one_line(stored, damage, said):
    damage(Path(shutil.copy(stored[0], "p")))
    (line,) = sh("greencc", "report", "p", status=2).stderr.splitlines()
    assert said in line


def test_the_profile_is_never_overwritten_by_its_report(stored):
    assert "itself" in sh("greencc", "report", stored[0], "-o", stored[0], status=2).stderr


@pytest.mark.parametrize(
    ("value", "text"),
    [(0, "0 J"), (0.0123, "12.3 mJ"), (0.9996, "1.00 J"), (4e-6, "4.00 µJ"), (2500, "2.50 kJ")],
)
def test_quantities(value, text):
    assert quantity(value, "J") == text


def test_a_line_causes_at_least_its_own_energy(stored):
    causes = report(stored[0])["causes"]
    total = sum(row["joules"] for row in causes)
    assert sum(max(row["self_joules"] - row["joules"], 0) for row in causes) < 0.01 * total
