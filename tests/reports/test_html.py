"""The page in headless Chromium, used with the keyboard and the mouse."""

import json
import os
import re
import shlex
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from benchmarks.html_report import made_up_profile
from greencc.base.words import count, quantity
from greencc.profile import model
from greencc.profile.combine import divided
from greencc.profile.header import RankShare
from greencc.profile.selection import Selection
from greencc.profile.store import read_profile, write_profile
from greencc.reports.html import places
from greencc.reports.view import view
from tests.support.commands import PROGRAMS, RUN, build, report, sh
from tests.support.sysfs import write_zone
from tests.support.tab import Tab, with_packed_texts

SOURCES = PROGRAMS / "reports" / "page"
CHOSEN_CODE = "#code [aria-selected=true]"
# Every row of the open table, and not only those in sight, with its figures before rounding.
ALL_ROWS = """page.tables.items.map(item => Object.fromEntries(page.tables.table.columns.map(
  ({key}) => [key, page.tables.rows.values[key](item)]).map(([key, v]) => [key, v?.whole ?? v])))"""
TABLES = {
    **{"function": "Functions", "cause": "Your lines", "line": "All lines", "call": "Calls"},
    **{"block": "Blocks", "file": "Files", "thread": "Threads", "region": "Regions"},
}


@pytest.fixture(scope="module")
def phases(made_once, built):
    """A C++ program's profile and page. A simulated meter reads 10 W more, and then 30 W."""
    simulator = built("simulated_rapl.c", compiler="gcc")

    def make(folder):
        program = build(SOURCES / "main.cpp", SOURCES / "hungry.cpp", output=folder / "app")
        counter = write_zone(folder / "sys", "0", "package-0", "00000000", range_uj=90_000_000)
        meter = {"GREENCC_SYSFS": str(folder / "sys"), "SIMULATED_LOADS": str(folder / "loads")}
        options = {"env": os.environ | meter, "cwd": folder}
        with subprocess.Popen([simulator, counter, "90000000", "12"], **options) as process:
            try:
                sh(*RUN, "--idle", "12", program, **options)
            finally:
                process.kill()
        sh("greencc", "report", "profile.greencc", "--format=html", "-o", "page.html", cwd=folder)

    return made_once("the page's profile", make) / "profile.greencc"


class Reader(Tab):
    def __init__(self, browser, show):
        super().__init__(browser)
        self._show = show

    def open(self, profile, *options, **screen):
        self._show("report", profile, "--format", "html", "-o", "page.html", *options)
        self.browser.open(Path("page.html"), **screen)

    def search(self, text):
        self.press("#table", "/")
        self.browser.send("Input.insertText", text=text)

    def choose(self, text, table="Functions"):
        """Click a row, having scrolled to it."""
        self.click("#tabs button", table)
        texts = "page.tables.items.map(item => page.tables.render(item).textContent)"
        row = next(n for n, its in enumerate(self.value(texts)) if text in its)
        self.browser.evaluate(f"byId('table').scrollTop = {row} * ROW_HEIGHT")
        self.click(f"#table-{row}")

    def value(self, script):
        return self.browser.evaluate(script, painted=False)

    def chosen_code(self):
        """Return the chosen row of the code pane by its headings. Its text is under "text"."""
        headings = [*self.each("#code .head > *")[:-1], "text"]
        return dict(zip(headings, self.each(f"{CHOSEN_CODE} > *"), strict=True))

    def all_code(self):
        return self.value(
            "page.code.rows.items.map(i => page.code.rows.render(i).textContent).join()"
        )

    def names(self):
        return self.each("#table .named")

    def lies_in(self, inner, outer):
        a, b = self.box(inner), self.box(outer)
        starts = all(a[side] >= b[side] - 1 for side in ("left", "top"))
        return starts and all(a[side] <= b[side] + 1 for side in ("right", "bottom"))


@pytest.fixture
def tab(browser, show):
    yield (reader := Reader(browser, show))
    reader.assert_quiet()


@pytest.fixture
def page(tab, phases):
    tab.browser.open(phases.with_name("page.html"), 1366, 768)
    return tab


def line_of(file, words):
    lines = (SOURCES / file).read_text().splitlines()
    return next(number for number, text in enumerate(lines, 1) if words in text)


def annotated_margin(text, words):
    """Return the figures beside a line of `annotate` by their headings, with which they end."""
    *before, line = text[: text.index(words)].splitlines()
    headings = re.finditer(r" *((?:\+ )?\w+)", next(h for h in before[::-1] if "Line |" in h))
    return {found[1]: line[slice(*found.span())].strip() for found in headings}


def assert_same_rows(shown, expected, folder):
    """Rows with no energy may be left out of a part, and rows that tie come in any order."""
    keys = list(shown[0])

    def cells(row):
        found = {key: row.get(key) for key in keys}
        if row.get("margin_joules"):
            found["error_joules"] = row["margin_joules"]
        if "file" in keys:
            path = row["file"] + (f":{row['line']}" if row.get("line") else "")
            found["file"] = path if path[0] == "[" else os.path.normpath(folder / path)
        return found

    def order(row):
        names = [str(row[key]) for key in keys if isinstance(row[key], str) or key == "address"]
        return names, round(row["joules"], 9), row.get("calls") or 0

    ours, theirs = ([cells(r) for r in rows if r["joules"] > 1e-13] for rows in (shown, expected))
    for row in theirs if "pid" in keys else ():
        row |= {key: row[key] and str(row[key]) for key in ("pid", "tid")}
    for mine, wanted in zip(sorted(ours, key=order), sorted(theirs, key=order), strict=True):
        numbers = {key: value for key, value in wanted.items() if isinstance(value, float)}
        assert mine == wanted | {k: pytest.approx(v, rel=1e-9) for k, v in numbers.items()}


def assert_agrees(tab, profile, *options, tables=TABLES):
    document = report(profile, *options)
    for name, label in tables.items():
        tab.click("#tabs button", label)
        rows = tab.value(ALL_ROWS)
        assert_same_rows(rows, document[f"{name}s"], Path(read_profile(profile, ()).folder))
        assert tab.rows("#table")[0][0].startswith(quantity(rows[0]["joules"], "J"))
    return document


def part_options(tab):
    return tab.text("#part code").split()


# The figures


def test_every_figure_is_the_json_reports_whole_and_narrowed(page, phases):
    whole = assert_agrees(page, phases)
    assert page.text(".amount") == quantity(whole["energy"]["program_joules"], "J")
    chart = page.box("#power")
    page.browser.drag(*(chart["x"] + chart["width"] * at for at in (0.3, 0.8)), chart["y"] + 20)
    for lane, options in ((None, 4), ("second", 6), ("region hungry/inner", 8)):
        if lane:
            page.click("#lane-names button", lane)
        assert len(part_options(page)) == options
        part = assert_agrees(page, phases, *part_options(page))
        assert quantity(part["energy"]["program_joules"], "J") in page.text("#part")
        assert part["energy"]["program_joules"] < whole["energy"]["program_joules"]


def test_repeats_per_unit_agree_and_open_on_the_part_that_was_asked_for(tab, phases):
    profile = read_profile(phases)
    later = divided(profile.runs[0], 1.25, whole_counts=True)
    ends = {name: later.timeline.column(name) * 1.1 for name in ("start_seconds", "end_seconds")}
    runs = [*profile.runs, replace(later, timeline=later.timeline.replace(**ends))]
    rank = RankShare(0, "node", 0, 0, 1, 1, 1, {}, None, None, 1, None)
    write_profile(replace(profile, runs=runs, ranks=[rank]), Path("p"))
    middle = f"{next(r for r in later.timeline[::-1] if r.region == 2).start_seconds * 0.8:.3g}"
    options = ["--per", "8", "--from", middle, "--region", "hungry"]
    tab.open("p", "--by", "cause", *options)
    assert tab.text("#tabs [aria-selected=true]") == "Your lines"
    assert part_options(tab) == options[2:]
    assert "divided by the whole run's 8 units" in tab.text("#part-limits")
    tables = {name: TABLES[name] for name in ("region", "line", "function")}
    document = assert_agrees(tab, Path("p"), *options, tables=tables)
    assert all(row["margin_joules"] for row in document["functions"] if row["joules"])
    assert tab.text("#table-about").startswith("± is the repeats' 95% confidence interval")
    interval = view(
        read_profile(Path("p")), None, "8", Selection(float(middle), regions=["hungry"])
    ).interval("program_joules")
    assert tab.text("#part b").endswith(f"± {quantity(interval['high'] - interval['mean'], 'J')}")
    tab.press("#flame canvas", "ArrowDown", "Enter")
    assert tab.text("#table-about").startswith("± is a standard error")
    tab.browser.back()
    for label, rows in (("Repeats", "2 rows"), ("Ranks", "1 row")):
        tab.click("#tabs button", label)
        assert tab.text("#table-scope, #table-count") == f"These rows are whole runs.\n{rows}"
    tab.click("#whole")
    assert_agrees(tab, Path("p"), *options[:2], tables={"function": "Functions"})
    tab.click("#tabs button", "Your lines")
    tab.browser.reload()  # every choice is now a default, and yet the part stays gone
    assert tab.each("#whole", "e.disabled") == [True]


def test_the_timeline_shows_the_meter_and_narrows_every_view(page, phases):
    def watts():
        return float(re.search(r"package ([\d.]+) W", page.text("#power-legend"))[1])

    (run,) = read_profile(phases).runs
    (second,) = (at for at, thread in enumerate(run.threads) if thread.tid != thread.pid)
    turn = min(row.start_seconds for row in run.timeline if row.thread == second)
    flame = "document.querySelector('#flame canvas').toDataURL()"
    whole = page.value(flame)
    assert sorted(re.sub(r"\d+ ", "", lane) for lane in page.each("#lane-names button")) == [
        *("region frugal", "region hungry", "region hungry/inner", "thread app", "thread second")
    ]
    page.press("#to", *f"{turn - 0.001:.3f}", "Enter")
    early = watts()
    assert page.text("#code-title") == page.names()[0] == "shared"
    assert "work hungry.cpp" not in page.names()
    assert page.value(flame) != whole
    assert "* covers the whole run" in page.text("#table-scope")
    assert {"Calls*", "Count*"} <= set(page.each(".head > *"))
    page.click("#whole")
    page.press("#from", *f"{turn:.3f}", "Enter")
    assert early < 32 < watts()
    assert page.text("#code-title") == "work hungry.cpp"
    page.press("#power", "Escape", "ArrowRight", "Shift+ArrowRight", "Shift+ArrowRight")
    assert part_options(page)[::2] == ["--from", "--to"]
    page.browser.back()
    assert part_options(page) == []
    page.choose("process", "Threads")
    assert part_options(page)[::2] == ["--thread", "--thread"]


def test_names_of_threads_and_regions_stay_whole_and_the_options_give_the_same_part(tab, phases):
    profile = read_profile(phases)
    (run,) = profile.runs
    (second,) = (thread for thread in run.threads if thread.tid != thread.pid)
    second.name = "</script>(2)::a"
    for region, name in zip(run.regions, ("twice", "-'</script>", "twice"), strict=True):
        region.name = name
    write_profile(profile, Path("p"))
    tab.open("p", "--by=thread", "--region=-'</script>", width=1366, height=600)
    assert second.name in tab.names()
    assert f"thread {second.tid} {second.name}" in tab.each("#lane-names button")
    part = report(Path("p"), *shlex.split(tab.text("#part code")))
    assert quantity(part["energy"]["program_joules"], "J") in tab.text("#part b")
    for lane in tab.value("page.timeline.lanes.filter(l => l.kind === 'region').map(l => l.key)"):
        tab.browser.evaluate(f"page.go({{region: '{lane}'}})")
        assert tab.lies_in("#lane-names [aria-pressed=true]", "#tracks")
        # `--region twice` would take the inner one too.
        assert bool(tab.text("#part code")) == (lane != "0")
    tab.browser.evaluate("page.go({from: 0.2, to: 0.1})")
    assert tab.text("#part code, #part-limits") == "\nThe span must end after it starts."


def test_a_small_part_has_the_warnings_of_the_command_line(page, phases):
    (run,) = read_profile(phases).runs
    row = max(run.timeline, key=lambda row: row.samples)
    start, end = (row.start_seconds + (row.end_seconds - row.start_seconds) * n for n in (0.1, 0.9))
    page.browser.evaluate(f"page.go({{from: {start}, to: {end}}})")
    warnings = " ".join(report(phases, *part_options(page))["warnings"])
    for pattern in (r"from 0 J to \S+ \w?J", r"only \d+ samples?"):
        assert re.search(pattern, warnings)[0] in page.text("#part-limits")


def test_a_modelled_run_is_labelled_and_has_a_timeline(tab, recursive):
    energy = report(recursive)["energy"]
    tab.open(recursive)
    low, high = (quantity(energy[f"program_{end}_joules"], "J") for end in ("low", "high"))
    assert tab.text(".bounds") == f"model range {low} to {high}"
    assert tab.each(".badge")[0] == "modelled"
    assert "measured" not in tab.text("main")
    assert re.fullmatch(r"Mean powerprogram \S+ m?W, modelled", tab.text("#power-legend"))
    tab.press("#from", *"0.01", "Enter")
    tables = {name: TABLES[name] for name in ("function", "call")}  # recursion counts once
    assert_agrees(tab, recursive, "--from", "0.01", tables=tables)


def test_power_is_drawn_by_domain_and_socket_without_a_timeline(tab, recursive):
    profile = read_profile(recursive)
    profile.runs[0].timeline = []
    profile.runs[0].power = [
        model.Power(start, start + 1, domain, socket, watts + 10 * start)
        for start in (0, 1)
        for domain, socket, watts in (("package", 0, 30), ("package", 1, 20), ("dram", 0, 2))
    ]
    metered = {"meter": "simulated", "basis": "measured", "model": None, "domains": ["package"]}
    write_profile(replace(profile, **metered), Path("p"))
    tab.open("p", fragment="#from=0.5&thread=0")
    means = ["package 0 35.0 W", "package 1 25.0 W", "DRAM 0 7.00 W"]
    assert tab.each("#power-legend > span")[1:] == [f"{mean}, from the meter" for mean in means]
    tab.press("#power", "Shift+ArrowLeft")
    assert tab.text("#power-legend").startswith("Power at 1.96 spackage 0 40.0 W")
    assert tab.text("#part").startswith("No part can be chosen: this profile has no timeline")


def test_a_simulation_has_its_reasons_and_its_instructions(tab):
    profile = made_up_profile(3, Path.cwd())
    run = profile.runs[0]
    run.simulated = [
        model.SimulatedCost(f.id, *[f.file, f.line] * 2, False, *[float(f.id + 1)] * 11)
        for f in run.functions
    ]
    write_profile(profile, Path("p"))
    tab.open("p")
    tables = {"reason": "Why", "line": "All lines"}
    assert_agrees(tab, Path("p"), tables=tables)
    tab.press("#to", *"0.55", "Enter")
    assert_agrees(tab, Path("p"), "--to", "0.55", tables=tables)


# A row leads to its own code


def test_a_function_opens_on_its_own_costliest_line_as_annotate_gives(page, phases, show):
    line = line_of("mixing.h", "% 1000003")
    for name, row in (("shared", "shared"), ("a_reader_with_a_long_name<std::map<int, float", "")):
        annotated = annotated_margin(show("annotate", phases, name, "--no-assembly"), "% 1000003")
        page.choose(row or "scan float")
        if not row:  # its costliest line is in the other of its two files
            assert "inner_product" in page.chosen_code()["text"]
            page.press("#files", *"mixing")
        shown = page.chosen_code()
        assert all(shown[key] == annotated[key] for key in ("Self", "Count"))
        assert shown["Line"] == annotated["Line"] == str(line)


def test_callees_decide_the_first_line_only_of_a_function_that_does_little_else(tab):
    profile = made_up_profile(3, Path.cwd())
    (run,) = profile.runs
    outer, middle, leaf = run.frames
    outer.line, middle.line, leaf.parent = 3, 6, middle.id  # lines with no code of their own
    middle.joules, leaf.joules = 20 * run.functions[0].joules, 2 * run.functions[1].joules
    write_profile(profile, Path("p"))
    tab.open("p")
    for name, line in (("solve0", "3"), ("solve1", "4")):
        tab.choose(name)
        assert tab.chosen_code()["Line"] == line


def test_static_functions_of_one_name_are_told_apart(page):
    for file, caller in (("main.cpp", "main"), ("hungry.cpp", "hungry_phase")):
        page.choose(f"{caller}work {file}", "Calls")
        assert page.text("#code-title") == f"work {file}"
        assert f"page/{file}:" in page.text("#code-facts")


def test_a_line_has_one_self_figure_and_its_inlined_code_another(page, phases, show):
    line = line_of("hungry.cpp", "inner_product")
    (row,) = (
        r for r in report(phases)["causes"] if (r["file"][-10:], r["line"]) == ("hungry.cpp", line)
    )
    annotated = annotated_margin(show("annotate", phases, "hungry.cpp"), "inner_product")
    page.choose(f"hungry.cpp:{line}", "Your lines")
    shown = page.chosen_code()
    assert (shown["Self"] or "0 J") == quantity(row["self_joules"], "J")
    assert shown["+ Inlined"] != shown["Self"]
    assert annotated == {heading: shown.get(heading, "") for heading in annotated}
    assert {"Self", "+ Inlined"} < set(annotated)
    page.press("#code", "Enter")
    assert "stl_numeric.h:" in page.all_code()
    page.browser.press("Enter")
    assert not page.each("#code .inner")


def test_a_block_is_highlighted_and_assembly_names_its_files(page, phases):
    blocks = [row for row in report(phases)["blocks"] if "::scan" in row["function"]]
    block = blocks[len(blocks) // 2]
    page.choose(f"{block['address']:x}{count(block['count'])}", "Blocks")
    shown = page.chosen_code()
    assert shown["text"] == f"Block {block['address']:x}"
    assert (shown["Block"], shown["Count"]) == (
        quantity(block["joules"], "J"),
        count(block["count"]),
    )
    line = line_of("hungry.cpp", "inner_product")
    assert f"hungry.cpp:{line} > stl_numeric.h:" in page.all_code()


def test_a_library_header_has_its_source(page, phases):
    row = next(row for row in report(phases)["lines"] if "stl_" in row["file"] and row["line"])
    page.choose(f"{Path(row['file']).name}:{row['line']}", "All lines")
    text = Path(row["file"]).read_text().expandtabs(4).splitlines()[row["line"] - 1]
    shown = page.chosen_code()
    assert (shown["Self"], shown["text"]) == (quantity(row["joules"], "J"), text)
    page.click("#views button", "Assembly")
    assert f"{Path(row['file']).name}:{row['line']}" in page.chosen_code()["text"]
    page.click("#views button", "Source")
    page.choose("_M_erase")
    assert page.text("#views [aria-selected=true]") == "Source"
    assert "_M_erase" in page.text("#code .rows")


def test_a_finding_is_listed_and_leads_to_its_line(tab, built):
    sh(*RUN, "--tracer", "count", built("../docs/project/app.c", "-O0"))
    advice = sh("greencc", "advise", "profile.greencc", "--format", "json").stdout
    (finding,) = json.loads(advice)["findings"]
    tab.open("profile.greencc")
    tab.click("#panels button", "Findings (1)")
    assert tab.each("#findings .evidence") == [finding["evidence"]]
    assert tab.each("#findings .badge") == [finding["basis"]]
    tab.click("#findings button", f"app.c:{finding['line']}")
    assert tab.chosen_code()["Line"] == str(finding["line"])
    assert "--tracer count does not keep when" in tab.text("#part")


# One state


def test_back_reload_and_a_sent_address_keep_the_choice(page, phases):
    def seen():
        chosen = "#part, #code-title, #table-scope, #matched, #code [aria-selected=true]"
        return page.text(f"{chosen}, .tabs [aria-selected=true], #table-count")

    page.click("#lane-names button", "region frugal")
    page.choose("calls_shared<…>", "Calls")
    page.click("#views button", "Assembly")
    page.search("shared")
    first, fragment = seen(), page.value("location.hash")
    page.click("#whole")
    assert seen() != first
    page.browser.back()
    assert seen() == first
    page.browser.open(phases.with_name("page.html"), 1366, 768, fragment=fragment)
    assert seen() == first
    assert page.each("#search", "e.value") == ["shared"]
    fields = (
        "function=1e9&zoom=-1&from=x&thread=99&table=no&file=0&line=9999&block=0&sort=-&view=calls"
    )
    page.browser.open(phases.with_name("page.html"), fragment=f"#{fields}")
    assert page.text("#tabs [aria-selected=true]") == "Functions"
    assert page.each("#whole, #unzoom", "e.disabled") == [True, True]


def test_the_tables_and_the_matches_follow_the_zoom_or_say_that_they_do_not(page, phases):
    functions = report(phases)["functions"]
    page.choose("hungry_phase")
    (frame,) = page.value("page.stacks.graph.boxes.filter(b => page.stacks.graph.chosen(b.node))")
    canvas = page.box("#flame canvas")
    x, y = frame["x"] + frame["width"] / 2, 20 * frame["row"]
    pixel = f"[...page.stacks.graph.canvas.getContext('2d').getImageData({x}, {y + 1}, 1, 1).data]"
    assert page.value(pixel) == [0x12, 0x7A, 0x4B, 255]  # outlined in green
    page.browser.click(canvas["x"] + x, canvas["y"] + y + 10)
    assert page.text("#table-scope").startswith("Only under hungry_phase")
    page.search("work")
    assert page.names() == ["work hungry.cpp"]
    zoom = next(f for f in functions if f["name"].startswith("hungry_phase"))["inclusive_joules"]
    assert page.text("#matched").endswith(f"of the zoom's {quantity(zoom, 'J')}")
    assert page.text("#matched").startswith(f"Matching functions: {page.rows('#table')[0][3]},")
    page.click("#tabs button", "Blocks")
    assert "cannot follow the zoom" in page.text("#table-scope")
    page.press("#flame canvas", "Escape")
    assert page.text("#table-scope") == ""


def test_search_finds_what_is_shown_and_not_what_is_hidden(page):
    scans = [f"a_reader_with_a_long_name<…>::scan {kind}" for kind in ("float", "int")]
    for typed, found in (
        *((hidden, []) for hidden in ("allocator", "hungry.cpp", "programs", "organisation")),
        (scans[0], scans[:1]),
        ("LONG_NAME<...>::scan", scans),
        ("long_name::scan", scans),
        ("detail::a_reader", scans),
        ("long_name<std::map<int, float", scans[:1]),
        ("work main", ["work main.cpp"]),
    ):
        page.search(typed)
        assert sorted(page.names()) == found, typed
    assert page.text("#table-count").startswith("1 of ")


# Reading


def test_a_small_screen_shows_names_callers_and_joules(page, phases):
    page.choose("scan int")
    assert page.lies_in("#table [aria-selected=true] .own", "#table [aria-selected=true] .named")
    assert page.text("#code-name") in [row["name"] for row in report(phases)["functions"]]
    assert page.each("html", "[e.scrollWidth, e.scrollHeight]") == [[1366, 768]]
    assert not any(
        page.each(".figure, #power-legend", "e.scrollWidth > e.clientWidth && e.innerText")
    )
    page.choose("shared")
    assert page.lies_in("#code-pane", "html")
    page.browser.evaluate("byId('code').scrollLeft = 1e4")
    assert page.each("#code", "e.scrollLeft")[0] > 200
    assert page.lies_in(f"{CHOSEN_CODE} > :first-child", "#code")
    page.click("#views button", "Callers")
    callers = [row for row in report(phases)["calls"] if row["callee"].startswith("shared(")]
    assert page.rows("#code")[0][-1] == f"{len(callers)} callers"
    page.press("#code", "End", "ArrowUp")
    assert page.lies_in(CHOSEN_CODE, "#code")


def test_the_place_is_kept_and_the_code_is_one_key_from_its_row(page):
    page.choose("hungry_phase")
    page.press("#table", "Enter")
    assert page.value("document.activeElement.id") == "code"
    line = line_of("hungry.cpp", "key < 300")
    steps = line - int(page.chosen_code()["Line"])
    page.browser.press(*["ArrowDown" if steps > 0 else "ArrowUp"] * abs(steps))
    page.click("#views button", "Assembly")
    assert page.chosen_code()["text"].split()[-1] == f"hungry.cpp:{line}"
    page.click("#views button", "Source")
    assert page.chosen_code()["Line"] == str(line)
    page.press("#code", "Escape", "End")
    last = page.text("#table [aria-selected=true]")
    page.press("#tabs [aria-selected=true]", "ArrowRight", "ArrowLeft")
    assert page.text("#table [aria-selected=true]") == last
    assert page.lies_in("#table [aria-selected=true]", "#table")
    page.click("#table .head button", "Calls")
    calls = [row["calls"] or 0 for row in page.value(ALL_ROWS)]
    assert calls == sorted(calls, reverse=True)


def test_odd_names_and_badges_are_explained(page):
    assert all(page.each(".badge", "e.title"))
    page.choose("[unknown callers]")
    assert "could not be followed" in page.text("#code-notice")
    page.click("#panels button", "About")
    assert "Read from an energy meter" in page.value("byId('about').innerText")


def test_numbers_are_written_as_in_text(page):
    values = [40_650_000, 40_750_000, 150.5, 0.0625, 0.1875, 2.675, 1.125, 999.5, 1234.5, 1e-10]
    written = page.value(f"{values}.map(v => [quantity(v, 'J'), count(v), percent(v)])")
    assert written == [[quantity(v, "J"), count(v), f"{v:.1%}"] for v in values]
    assert page.value("quantity(1e-18, 'J')") == "0 J"


def test_the_theme_is_remembered_and_a_narrow_screen_fits(tab, phases):
    def brightness():
        (colour,) = tab.each("body", "getComputedStyle(e).backgroundColor")
        return int(re.search(r"\d+", colour)[0])

    tab.browser.open(phases.with_name("page.html"), theme="dark", width=380)
    assert all(tab.each("html, #power-legend", "e.scrollWidth <= e.clientWidth"))
    assert brightness() < 50
    tab.press("#theme", "Enter")
    tab.browser.reload()
    assert brightness() > 200
    tab.value("localStorage.clear()")


# Odd profiles


def test_source_can_be_left_out(tab, recursive, show):
    assert "sink * sink" in with_packed_texts(show("report", recursive, "--format", "html"))
    tab.open(recursive, "--no-source")
    assert "sink * sink" not in with_packed_texts(Path("page.html").read_text())
    assert "--no-source" in tab.text("#code-notice")
    assert tab.rows("#code")


def test_odd_text_stays_text(tab, odd):
    tab.open(odd)
    assert len(tab.each("script")) == 3
    assert not tab.each("img, h1 *")
    assert tab.text("h1").endswith("|\\x1b[31m' '<b>\\n\\udcff'")
    assert tab.each("#table .named", "e.title")[0] == "=1|<script>alert('x')</script>;\\x1b[31m"
    assert tab.text("#files :checked").startswith("=<script>'\"|\\x1b[31m\\xe9.c")
    assert '// </script><img src=x onerror="alert(1)"> \\x1b[31m\\xe9' in tab.text("#code")


def test_a_large_profile_draws_only_what_is_in_sight(tab, tmp_path, monkeypatch):
    monkeypatch.setattr(places, "MOST_INSTRUCTIONS", 800)
    profile = made_up_profile(1000, tmp_path)
    write_profile(profile, Path("p"))
    tab.open("p")
    assert tab.text("#table-count") == "1,000 rows"
    tab.press("#table", "End", "Enter", "Enter")
    cheapest = min(profile.runs[0].functions, key=lambda row: row.joules)
    assert tab.text("#code-name") == cheapest.name
    assert len(tab.each(".row")) < 100
    assert "instructions were left out" in tab.text("#code-notice")


def test_a_profile_with_no_functions(tab, recursive):
    profile = read_profile(recursive, tables=())
    totals = profile.runs[0].totals
    totals.counted_instructions = totals.counted_joules = None
    write_profile(replace(profile, tracer="none", sampler=None), Path("p"))
    tab.open("p")
    assert "Not apportioned" in tab.text("#about")
    assert tab.text("#table-count") == "0 rows"
