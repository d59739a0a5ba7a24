import csv
import io
import json
import os
import re
import shutil
import sys
from collections import Counter
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from greencc import reports
from greencc.base.words import quantity
from greencc.reports import formats
from greencc.reports.listings import LISTINGS
from tests.support.commands import function, report, sh

FORMATS = ["text", "json", "csv", "markdown", "html", "callgrind", "speedscope", "folded"]
ODD_NAME = "=1|<script>alert('x')</script>;\\x1b[31m"


def _nanojoules(joules):
    return pytest.approx(joules * 1e9, abs=200)


def _callgrind_annotate(path, *options):
    """Its total, and its figure for each function."""
    if not shutil.which("callgrind_annotate"):
        pytest.skip("valgrind is not installed")
    result = sh("callgrind_annotate", "--threshold=100", "--auto=no", *options, path)
    assert not result.stderr
    costs = Counter()
    for figure, name in re.findall(r"(?m)^ *([\d,]+) \( *[\d.]+%\) +(.*)$", result.stdout):
        costs[re.sub(r"^.*?:| \[/.*\]$", "", name)] += int(figure.replace(",", ""))
    return costs.pop("PROGRAM TOTALS"), costs


def test_callgrind_annotate_reads_the_same_joules(show, recursive):
    document = report(recursive)
    show("report", recursive, "--format", "callgrind", "-o", "out")
    total, own = _callgrind_annotate("out")
    assert total == sum(own.values()) == round(document["energy"]["program_joules"] * 1e9)
    _, inclusive = _callgrind_annotate("out", "--inclusive=yes")
    for name in ("main", "light", "heavy", "leaf"):
        assert own[name] == _nanojoules(function(document, name)["joules"])
        assert inclusive[name] == _nanojoules(function(document, name)["inclusive_joules"])
    callers = sh("callgrind_annotate", "--tree=caller", "--auto=no", "out").stdout
    assert "modelled" in callers
    assert re.search(r"< .*:light \(7x\)", callers)


def _check_speedscope(document):
    """The rules of speedscope's file format, as far as a sampled profile goes."""
    assert document["$schema"] == "https://www.speedscope.app/file-format-schema.json"
    assert isinstance(document["name"], str)
    frames = document["shared"]["frames"]
    types = {"name": str, "file": str, "line": int, "col": int}
    for frame in frames:
        assert "name" in frame
        assert all(type(value) is types[key] for key, value in frame.items())
    (profile,) = document["profiles"]
    assert profile.keys() == {
        *("type", "name", "unit", "startValue", "endValue", "samples", "weights")
    }
    assert (profile["type"], profile["unit"]) == ("sampled", "none")
    assert isinstance(profile["name"], str)
    assert len(profile["samples"]) == len(profile["weights"])
    assert all(type(i) is int and 0 <= i < len(frames) for s in profile["samples"] for i in s)
    assert min(profile["weights"]) > 0
    assert profile["endValue"] - profile["startValue"] == sum(profile["weights"])
    return [frame["name"] for frame in frames], profile


def test_speedscope_and_folded_stacks_hold_the_same_joules(show, recursive):
    document = report(recursive)
    text = show("report", recursive, "--format", "speedscope")
    names, profile = _check_speedscope(json.loads(text))
    assert "modelled" in profile["name"]
    assert profile["endValue"] == round(document["energy"]["program_joules"] * 1e9)
    stacks = [
        ([names[frame] for frame in sample], weight)
        for sample, weight in zip(profile["samples"], profile["weights"], strict=True)
    ]
    for name in ("heavy", "leaf"):
        inclusive = sum(weight for stack, weight in stacks if name in stack)
        assert inclusive == _nanojoules(function(document, name)["inclusive_joules"])
    assert ["main", "light", "leaf"] in [stack[-3:] for stack, _ in stacks]
    folded = show("report", recursive, "--format", "folded").splitlines()
    assert folded == [f"[{profile['name']}];{';'.join(s)} {weight}" for s, weight in stacks]


def _markdown_tables(text):
    """The text in each cell, after checking that nothing became markup."""
    tables = []
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(text)
    for before, token in zip([None, *tokens], tokens, strict=False):
        assert token.type != "html_block"
        markup = [child.type for child in token.children or () if child.type != "text"]
        is_headline = token.content.startswith("**Program energy")
        assert markup == (["strong_open", "strong_close"] if is_headline else [])
        if token.type == "table_open":
            tables.append([])
        elif token.type == "tr_open":
            tables[-1].append([])
        elif token.type == "inline" and before.type in ("th_open", "td_open"):
            tables[-1][-1].append("".join(child.content for child in token.children))
    return tables


@pytest.mark.parametrize("by", LISTINGS)
def test_markdown_shows_the_rows_of_json(show, recursive, by):
    document = report(recursive)
    text = show("report", recursive, "--format", "markdown", "--by", by, "--top", "3")
    ((_, *rows),) = _markdown_tables(text.partition("> **Warning")[0])
    own = quantity(document["energy"]["program_joules"], "J")
    assert text.splitlines()[2].startswith(f"**Program energy {own}**, modelled")
    expected = [quantity(row[LISTINGS[by].joules], "J") for row in document[f"{by}s"][:3]]
    assert [row[0] for row in rows] == expected


def test_emissions_and_cost_appear_only_when_asked_for(show, recursive):
    rates = ["--grid-intensity", "400", "--price", "0.25"]
    document = report(recursive, *rates)
    for part in ("total", "program"):
        kwh = document["energy"][f"{part}_joules"] / 3_600_000
        expected = {"kwh": kwh, "co2e_grams": 400 * kwh, "cost": kwh / 4}
        assert document["footprint"][part] == pytest.approx(expected, rel=1e-9, abs=0)
    assert document["footprint"]["basis"] == "modelled"
    assert "footprint" not in report(recursive)
    assert report(recursive, "--price", "0")["footprint"]["total"]["co2e_grams"] is None
    grams = quantity(document["footprint"]["program"]["co2e_grams"], "g")
    for form in ("text", "markdown", "html"):
        text = show("report", recursive, "--format", form, *rates)
        assert f"CO2e at 400 g/kWh: {grams} for the program (model range" in text
        assert "Cost at 0.25" in text
        assert "covers energy modelled from CPU time" in text
        assert "kWh" not in show("report", recursive, "--format", form)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("--price nan", "is no rate"),
        ("--grid-intensity -1", "is no rate"),
        ("--price 1 --format csv", "--price does nothing in csv"),
        ("--top 0 --format folded", "--top does nothing in folded"),
        ("--no-source", "use --format html"),
    ],
)
def test_a_useless_option_gets_one_line(show, recursive, options, said):
    assert said in show("report", recursive, *options.split(), status=2)


@pytest.mark.parametrize("form", FORMATS)
def test_no_format_passes_on_control_characters(show, odd, form):
    for by in LISTINGS if form in ("text", "csv", "markdown") else ["function"]:
        show("report", odd, "--format", form, "--by", by, "-o", "out")
        assert Path("out").read_bytes().decode("utf-8").replace("\n", "").isprintable()


def test_odd_names_stay_text_in_tables(show, odd):
    text = show("report", odd, "--format", "markdown").partition("> **Warning")[0]
    first = _markdown_tables(text)[0][1]
    assert first[-2] == ODD_NAME
    assert first[-1].startswith("=<script>'\"|\\x1b[31m\\xe9.c:")
    rows = list(csv.DictReader(io.StringIO(show("report", odd, "--format", "csv"))))
    assert rows[0]["name"] == f"'{ODD_NAME}"
    assert not any(cell.startswith("=") for row in rows for cell in row.values())


def test_odd_names_stay_one_name_in_exports(show, odd):
    names, profile = _check_speedscope(json.loads(show("report", odd, "--format", "speedscope")))
    assert ODD_NAME in names
    folded = show("report", odd, "--format", "folded")
    assert f";main;{ODD_NAME.replace(';', ':')} " in folded
    show("report", odd, "--format", "callgrind", "-o", "out")
    total, own = _callgrind_annotate("out")
    assert total == sum(own.values()) == profile["endValue"]
    assert own.most_common(1)[0][0] == ODD_NAME


def test_odd_source_stays_text_in_a_terminal(show, odd):
    for subject in ("alert", os.fsdecode(next(odd.parent.glob("*.c")))):
        text = show("annotate", odd, subject, "--assembly")
        assert text.replace("\n", "").isprintable()
        assert '// </script><img src=x onerror="alert(1)"> \\x1b[31m\\xe9' in text
        assert ODD_NAME in text


def test_a_document_is_utf8_whatever_the_terminal_takes(recursive):
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert "±" in sh("greencc", "report", recursive, "--format", "markdown", env=environment).stdout


def test_a_new_format_is_one_file_and_one_row(show, recursive, monkeypatch, tmp_path):
    (tmp_path / "as_sizes.py").write_text(
        "def render(report):\n"
        "    run = report.view.run\n"
        "    return f'{report.top} {bool(run.functions)} {bool(run.instructions)}'\n"
    )
    monkeypatch.setattr(reports, "__path__", [*reports.__path__, str(tmp_path)])
    show("help", "report")
    monkeypatch.delitem(sys.modules, "greencc.commands.report")  # it reads the rows as it loads
    row = formats.Format("as_sizes:render", ["objects", "functions"], ("top",), top=7)
    monkeypatch.setitem(formats.FORMATS, "sizes", row)

    sizes = ("report", recursive, "--format", "sizes")
    assert "|sizes]" in show("help", "report")
    assert show(*sizes) == "7 True False"
    assert show(*sizes, "--top", "2") == "2 True False"
    assert "--price does nothing in sizes" in show(*sizes, "--price", "1", status=2)
    assert "markdown|sizes" in show("report", "--format", "folded", "--top", "1", status=2)


@pytest.mark.parametrize(
    ("module", "slow"),
    [
        ("greencc.commands.report", "jinja2"),
        ("greencc.commands.diff", "jinja2"),
        ("greencc.reports.link", "rich"),
    ],
)
def test_slow_libraries_load_only_when_needed(module, slow):
    sh(sys.executable, "-c", f"import sys, {module}; assert '{slow}' not in sys.modules")
