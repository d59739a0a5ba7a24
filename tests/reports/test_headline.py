"""Every format leads with the program's energy, and names its basis, range and interval."""

import html
from dataclasses import replace
from pathlib import Path

import pytest

from greencc.profile import model
from greencc.profile.header import Baseline, Machine, ModelInput, PowerModel
from greencc.profile.store import write_profile
from tests.support.commands import report

FORMATS = ["text", "markdown", "html"]
MODEL = PowerModel("generic", 5, 2.5, 15, False, ModelInput.CPU_TIME)


def run(joules, idle=0.0):
    """A quarter of the program's joules are counted, and the probes take one more."""
    totals = model.Totals(0, 0, 1, 1, joules + idle + 1, idle, 0, 1, joules, 1234, 77.0)
    functions = [
        model.Function(0, None, "own", instructions=1234, counted_joules=77.0, joules=joules / 4),
        model.Function(1, None, "library", samples=9, joules=joules * 3 / 4),
    ]
    return model.Run(totals, functions=functions)


def store(*runs, **changes):
    header = (["app"], "/", "sample", "timers", "model", "modelled", [], None, MODEL, "table")
    profile = model.Profile(*header, Machine(), warnings=[], runs=list(runs))
    write_profile(replace(profile, **changes), Path("p"))


def words(show, form):
    text = show("report", "p", "--format", form, "--by", "thread").partition("<script")[0]
    return " ".join(html.unescape(text).replace("\\", "").split())


@pytest.mark.parametrize("form", FORMATS)
def test_repeats_do_not_hide_the_range_and_counts_are_no_rival(show, form):
    store(run(3.9), run(4.0), run(4.1))
    text = words(show, form)
    assert text.index("4.00 J") == text.index(" J") - len("4.00")
    assert "model range 2.00 J to 12.0 J; 95% confidence interval 3.75 J to 4.25 J" in text
    assert "model:shared (generic), what the program adds to a busy host" in text
    assert "1,234 counted instructions, in code with 25% of the energy" in text
    assert "77.0 J" not in text


@pytest.mark.parametrize("form", FORMATS)
def test_a_measured_total_and_its_parts_follow_the_program(show, form):
    metered = {"meter": "powercap", "basis": "measured", "domains": ["package"], "model": None}
    store(run(4, idle=20), idle=Baseline(20, "--idle"), **metered)
    text = words(show, form)
    order = ["4.00 J", "from a total measured by powercap", "no confidence", "25.0 J", "20.0 J"]
    assert sorted(order, key=text.index) == order
    assert "model range" not in text


def test_json_has_the_programs_range_and_the_counted_share():
    store(run(4))
    document = report("p")
    ends = {key: value for key, value in document["energy"].items() if "low" in key}
    assert ends == {"low_joules": 2.5, "program_low_joules": 2}
    assert document["counted_share"] == 0.25


def test_counts_alone_cover_an_unknown_share(show):
    store(run(4), tracer="count", sampler=None)
    assert report("p")["counted_share"] is None
    assert "in code with an unknown share" in words(show, "text")
