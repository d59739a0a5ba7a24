"""The page of `diff` and `gate`, in a browser."""

from pathlib import Path

import pytest

from greencc.analysis.gate.files import compare_paths
from greencc.analysis.gate.policy import Policy
from greencc.base.words import quantity
from greencc.profile.header import Machine
from greencc.profile.store import write_profile
from greencc.reports.html.diff import graphs
from tests.support.tab import Tab

LIMIT = "--fail-above=2%"
HTML = "--format=html", "-o", "page.html"
AWKWARD = '</script><img src=x onerror="alert(1)">\x1b[31m'
# The share of each colour in the canvas's second row.
SHARES = """(() => {
  const canvas = document.querySelector("canvas");
  const { data } = canvas.getContext("2d").getImageData(0, 22, canvas.width, 1);
  const shares = {};
  for (let at = 0; at < data.length; at += 4) {
    const lead = data[at] - data[at + 2];
    const kind = lead > 25 ? "rose" : lead < -25 ? "fell" : "same";
    if (data[at + 3] === 255) shares[kind] = (shares[kind] ?? 0) + 1 / canvas.width;
  }
  return shares;
})()"""


@pytest.fixture
def opened(browser):
    def open_page(fragment=""):
        browser.open(Path("page.html"), fragment=fragment)
        return Tab(browser)

    return open_page


@pytest.fixture
def stored(invented):
    """Stores an invented profile without stacks, so that every function is outermost."""

    def store(name, *arguments, **options):
        profile = invented(*arguments, **options)
        for run in profile.runs:
            run.frames = []
        Path(name).parent.mkdir(exist_ok=True)
        write_profile(profile, Path(name))
        return name

    return store


def shares(tab):
    found = tab.browser.evaluate(SHARES, painted=False)
    return pytest.approx({kind: share for kind, share in found.items() if share > 0.01}, abs=0.02)


def choose(tab, control, value):
    tab.each(control, f"(e.value = {value!r}, e.dispatchEvent(new Event('change')))")


def test_the_page_has_the_verdict_and_colours_what_changed(greencc, stored, opened):
    before = {"parse": 2000, "steady": 5000, "shrinks": 2000, "dropped": 1000}
    after = {"parse": 6000, "steady": 5000, "shrinks": 1000}
    sides = stored("a", [before] * 3), stored("b", [after] * 3, own=1.2, start=0.5)
    text = greencc("diff", *sides, LIMIT, "--also=html:page.html", status=1)
    tab = opened()
    assert tab.text(".verdict.bad") == text.splitlines()[0]
    assert all("from a modelled total" in tab.text(where) for where in (".facts", "#note"))
    cells = tab.each("td:not(:has(svg))")
    assert {"+400 mJ", "parse", "-100 mJ"} <= {*cells}
    assert all(cell in " ".join(text.split()) for cell in cells)

    for evidence in ("timed", "counts"):
        choose(tab, "#colour", evidence)
        assert shares(tab) == {"rose": 6 / 12, "same": 5 / 12, "fell": 1 / 12}
    choose(tab, "#width", "before")
    assert shares(tab) == {"rose": 0.2, "same": 0.5, "fell": 0.3}
    tab.browser.back()
    assert tab.each("#width", "e.value") == ["after"]

    tab.click("a", "dropped")  # it has no width after
    assert tab.each("#width", "e.value") == ["before"]
    tab.browser.reload()
    assert tab.text("#found") == "dropped, timed with callees: 100 mJ to 0 J, -100 mJ"
    tab.press("canvas", "ArrowDown", "ArrowRight")
    assert "With callees: 200 mJ to 600 mJ, +400 mJ" in tab.text("#tip")
    tab.press("canvas", "Enter")
    assert shares(tab) == {"rose": 1}
    tab.press("#search", "s", "t")
    assert tab.text("#found").endswith(": 500 mJ to 500 mJ, 0 J")
    tab.assert_quiet()
    opened("#test=9&zoom=99&function=99&width=x").assert_quiet()


def test_noise_has_no_colour_and_counts_show_what_it_hides(greencc, stored, opened):
    before = stored("a", [{"parse": 1000, "rest": 3000}] * 3, own=[0.8, 1.0, 1.2])
    after = stored("b", [{"parse": 1200, "rest": 3000}] * 3, own=[1.3, 0.9, 1.1], start=100)
    greencc("diff", before, after, *HTML)
    tab = opened()
    assert shares(tab) == {"rose": 12 / 42, "same": 30 / 42}
    assert "did not take turns" in tab.text("#note")
    choose(tab, "#colour", "timed")
    assert shares(tab) == {"same": 1}


def test_the_stacks_of_real_builds_add_up_to_their_functions(greencc, built, opened):
    for name, flags in (("base", ()), ("more", ("-DMORE=3",))):
        greencc("run", "-q", "-o", name, built("gate/regresses.c", *flags), "4000000")
    (found,) = compare_paths(Path("base"), Path("more"), Policy(stacks=True)).judgements
    stacks, names = found.stacks, [caller.name for caller in found.stacks.callers]
    assert names.count("main") == names.count("parse") == 1
    for side in ("before", "after"):
        own = dict.fromkeys(names, 0.0)
        for at, joules in list(zip(stacks.functions, getattr(stacks.own, side), strict=True))[1:]:
            own[names[at]] += joules
        for row in found.functions:
            own[row.name] = own.get(row.name, 0) - getattr(row.apportioned, side)
        assert own == pytest.approx(dict.fromkeys(own, 0), abs=1e-9)
    greencc("diff", "base", "more", *HTML)
    tab = opened()
    tab.press("canvas", "ArrowUp")
    energy = found.checks["energy"]
    figures = (quantity(joules, "J") for joules in (energy.before_joules, energy.after_joules))
    assert " to ".join(figures) in tab.text("#tip")


def test_each_test_has_a_graph_and_its_text_stays_text(greencc, stored, opened, monkeypatch):
    name = "<b>&amp;"
    for test, count in ((name, 3000), ("calm", 1001), ("last", 1000)):
        stored(f"a/{test}.greencc", [{(AWKWARD, f"/project/{name}.c"): 1000, "other": 10}])
        stored(f"b/{test}.greencc", [{(AWKWARD, f"/project/{name}.c"): count, "other": 10}])
    stored("b/new.greencc", [1000])
    monkeypatch.setattr(graphs, "MOST_GRAPHS", 2)
    monkeypatch.setattr(graphs, "MOST_NODES", 4)
    greencc("diff", "a", "b", LIMIT, *HTML, status=1)
    assert Path("page.html").read_text().replace("\n", "").isprintable()
    tab, shown = opened(), AWKWARD.replace("\x1b", "\\x1b")
    assert tab.each("#test option") == [name, "calm"]
    assert "Only the first 2 tests" in tab.text(".sentence")
    assert "The cheapest frame is left out" in tab.text("#note")
    assert shown in tab.each("td", "e.title") and not tab.each("img, b")
    tab.press("canvas", "ArrowDown")
    assert tab.each("#tip div")[:2] == [shown, f"{name}.c:1"]
    tab.click("a", "calm")
    assert tab.each("#test", "e.value") == ["calm"]
    tab.assert_quiet()


def test_joules_of_two_machines_get_no_graph(greencc, stored, opened):
    sides = stored("a", [1000]), stored("b", [900], machine=Machine(cpu="another"), exit_code=1)
    greencc("diff", *sides, LIMIT, *HTML, status=2)
    tab = opened()
    assert "There is no flame graph: the CPUs differ" in tab.text(".sentence")
    assert "failed with exit status 1" in tab.text(".notice") and not tab.each("canvas")
    tab.assert_quiet()


def test_other_formats_do_not_compare_stacks(stored, monkeypatch, greencc):
    monkeypatch.delattr("greencc.analysis.gate.judging.stack_changes")
    greencc("diff", stored("a", [1000]), stored("b", [1000]), "--also=json:out")
