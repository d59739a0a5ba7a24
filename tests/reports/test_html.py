"""The page in headless Chromium, used with the keyboard and the mouse."""

import json
import re
from dataclasses import replace
from pathlib import Path

import pytest

from benchmarks.html_report import made_up_profile
from greencc.base.words import count, quantity
from greencc.profile import model
from greencc.profile.header import RankShare
from greencc.profile.store import read_profile, write_profile
from greencc.reports.html import data
from tests.support.commands import RUN, function, report, sh


class Tab:
    def __init__(self, browser, show):
        self.browser, self._show = browser, show

    def open(self, profile, *options, **screen):
        self._show("report", profile, "--format", "html", "-o", "page.html", *options)
        self.browser.open(Path("page.html"), **screen)

    def each(self, selector, value="e.textContent"):
        return self.browser.evaluate(
            f"[...document.querySelectorAll({selector!r})].map(e => {value})"
        )

    def text(self, selector):
        return "\n".join(self.each(selector))

    def rows(self, selector):
        return self.each(f"{selector} .rows .row", "[...e.children].map(c => c.textContent)")

    def press(self, selector, *keys):
        self.each(selector, "e.focus()")
        self.browser.press(*keys)


@pytest.fixture
def tab(browser, show):
    yield Tab(browser, show)
    assert browser.errors() == []
    requests = [e for e in browser.events if e.get("method") == "Network.requestWillBeSent"]
    assert [e["params"]["request"]["url"] for e in requests] == [
        Path("page.html").absolute().as_uri()
    ]


def test_a_modelled_run_is_labelled_and_has_no_power_curve(tab, recursive):
    document = report(recursive)
    tab.open(recursive)
    assert tab.each(".amount") == [quantity(document["energy"]["program_joules"], "J")]
    low, high = (
        quantity(document["energy"][f"program_{end}_joules"], "J") for end in ("low", "high")
    )
    assert tab.text(".bounds") == f"model range {low} to {high}"
    assert tab.each(".badge")[0] == "modelled"
    assert "measured" not in tab.browser.evaluate("document.body.innerText")
    assert "no meter was read" in tab.text("#no-power")
    assert not tab.each("#power")
    for shown, row in zip(tab.rows("#table"), document["functions"][:3], strict=False):
        assert shown[0] == row["name"]
        assert shown[1].startswith(quantity(row["joules"], "J"))


def test_power_is_drawn_by_domain_and_socket(tab, recursive):
    profile = read_profile(recursive)
    profile.runs[0].power = [
        model.Power(start, start + 1, domain, socket, watts + 10 * start)
        for start in (0, 1)
        for domain, socket, watts in (("package", 0, 30), ("package", 1, 20), ("dram", 0, 2))
    ]
    metered = {"meter": "simulated", "basis": "measured", "model": None, "domains": ["package"]}
    write_profile(replace(profile, **metered), Path("p"))
    tab.open("p")
    means = ["mean", "package 0 35.0 W", "package 1 25.0 W", "DRAM 0 7.00 W"]
    assert tab.each("#power-legend > span") == means
    tab.press("#power", "ArrowLeft")
    assert tab.each("#power-legend > span")[:2] == ["at 1.96 s", "package 0 40.0 W"]


def test_tables_sort_filter_and_lead_to_the_code(tab, recursive):
    tab.open(recursive)
    tab.press("#table .head > :last-child button", "Enter")
    assert [row[0] for row in tab.rows("#table")[:2]] == ["heavy", "leaf"]
    tab.press("#table", "/", *"HEAVY")
    assert [row[0] for row in tab.rows("#table")] == ["heavy"]
    inclusive = function(report(recursive), "heavy")["inclusive_joules"]
    assert f"Matches: {quantity(inclusive, 'J')}" in tab.text("#matched")
    tab.press("#table", "ArrowDown", "Enter")
    assert tab.text("#code-title") == "heavy"
    assert re.search("Callers.*main.*Callees.*leaf", tab.text("#calls"))


def test_every_table_opens_and_leads_somewhere(tab, recursive):
    profile = read_profile(recursive)
    profile.runs[0].regions = [model.Region(0, None, "load", 1, 0.1, joules=0.01)]
    profile.runs[0].threads.append(model.Thread(1, 2, "worker", 0, 0.0, 0.0))
    rank = RankShare(0, "node", 0, 0, 1, 1, 1, {}, None, None, 1, None)
    write_profile(replace(profile, runs=profile.runs * 2, ranks=[rank]), Path("p"))
    tab.open("p", "--by", "cause", "--per", "leaf")
    seen = []
    for _ in tab.each("#tabs button"):
        seen += tab.each("#tabs [aria-selected=true]")
        assert tab.rows("#table")
        tab.press("#table", "ArrowDown", "Enter")
        assert tab.rows("#code") or re.search(
            "only your own source|is a library's", tab.text("#code-notice")
        )
        tab.press("#tabs [aria-selected=true]", "ArrowRight")
    assert seen == [
        *("Your lines", "All lines", "Calls", "Blocks", "Files"),
        *("Threads", "Regions", "Repeats", "Ranks", "Functions"),
    ]


def test_the_flame_graph_zooms(tab, recursive):
    tab.open(recursive)
    picture = "document.getElementById('flame').toDataURL()"
    whole = tab.browser.evaluate(picture)
    tab.press("#flame")

    def seek(name, key):
        for _ in range(10):
            if tab.text("#flame-status").endswith(f"· {name}"):
                return
            tab.browser.press(key)
        pytest.fail(f"{key} does not lead to {name}")

    seek("main", "ArrowDown")
    tab.browser.press("ArrowDown")
    seek("light", "ArrowRight")
    seek("heavy", "ArrowLeft")
    tab.browser.press("Enter")
    assert tab.text("#code-title") == "heavy"
    tab.browser.press("Escape")
    tab.each("#flame", "e.blur()")
    assert tab.browser.evaluate(picture) == whole
    (box,) = tab.each("#flame", "e.getBoundingClientRect().toJSON()")
    tab.browser.click(box["x"] + 5, box["y"] + 33)
    assert tab.each("#unzoom", "e.disabled") == [False]
    assert tab.browser.evaluate(picture) != whole


def test_a_line_opens_into_blocks_and_assembly(tab, recursive):
    tab.open(recursive)
    assert tab.text("#code [aria-selected=true]").endswith("// hot")
    tab.press("#code", "Enter")
    hottest = next(row for row in report(recursive)["blocks"] if row["function"] == "leaf")
    assert f"{count(hottest['count'])}Block {hottest['address']:x}" in tab.text("#code .block")
    assert "mul" in tab.text("#code .inner") or "madd" in tab.text("#code .inner")
    tab.press("#code", "Enter")
    assert not tab.each("#code .inner")
    tab.press("#assembly", "Enter")
    assert "// hot" not in tab.text("#code")
    assert tab.each("#code .block")


def test_source_can_be_left_out(tab, recursive):
    tab.open(recursive, "--no-source")
    assert "sink * sink" not in Path("page.html").read_text()
    assert "--no-source" in tab.text("#code-notice")
    assert tab.rows("#code")


def test_odd_text_stays_text(tab, odd):
    tab.open(odd)
    assert len(tab.each("script")) == 2
    assert not tab.each("img, h1 *")
    assert tab.text("h1").endswith("|\\x1b[31m' '<b>\\n\\udcff'")
    assert tab.each("#table .name", "e.title")[0] == "=1|<script>alert('x')</script>;\\x1b[31m"
    assert tab.text("#files :checked") == "=<script>'\"|\\x1b[31m\\xe9.c"
    assert '// </script><img src=x onerror="alert(1)"> \\x1b[31m\\xe9' in tab.text("#code")


def test_both_themes_and_a_narrow_screen(tab, recursive):
    def brightness():
        (colour,) = tab.each("body", "getComputedStyle(e).backgroundColor")
        return int(re.search(r"\d+", colour)[0])

    tab.open(recursive, theme="dark", width=380)
    assert tab.each("html", "e.scrollWidth <= e.clientWidth") == [True]
    assert brightness() < 50
    tab.press("#theme", "Enter")
    assert brightness() > 200


def test_a_large_profile_draws_only_what_is_in_sight(tab, tmp_path, monkeypatch):
    monkeypatch.setattr(data, "MOST_INSTRUCTIONS", 800)
    profile = made_up_profile(1000, tmp_path)
    write_profile(profile, Path("p"))
    tab.open("p")
    assert tab.text("#table-count") == "1,000 rows"
    tab.press("#table", "End", "Enter")
    cheapest = min(profile.runs[0].functions, key=lambda row: row.joules)
    assert tab.each("#code-title", "e.title") == [cheapest.name]
    assert len(tab.each(".row")) < 100
    tab.press("#code", "Enter")
    assert "holds no assembly" in tab.text("#code .inner")


def test_a_profile_with_no_functions(tab, recursive):
    profile = read_profile(recursive, tables=())
    totals = profile.runs[0].totals
    totals.counted_instructions = totals.counted_joules = None
    write_profile(replace(profile, tracer="none", sampler=None), Path("p"))
    tab.open("p")
    assert "Not apportioned" in tab.text("#summary")
    assert tab.text("#table-count") == "0 rows"


def test_a_finding_is_listed_and_leads_to_its_line(tab, built):
    sh(*RUN, "--tracer", "count", built("../docs/project/app.c", "-O0"))
    advice = sh("greencc", "advise", "profile.greencc", "--format", "json").stdout
    (finding,) = json.loads(advice)["findings"]
    tab.open("profile.greencc")
    assert tab.each("#findings .evidence") == [finding["evidence"]]
    assert tab.each("#findings .badge") == [finding["basis"]]
    assert tab.text("#findings button").endswith(f"app.c:{finding['line']}")
    tab.each("#findings button", "e.click()")
    assert tab.each("#code [aria-selected=true]", "e.children[3].textContent") == [
        str(finding["line"])
    ]
