"""`--from`, `--to`, `--thread` and `--region` narrow every report, and the parts make the whole."""

import csv
import gzip
import itertools
import json
import re
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from greencc.base.notices import Notice
from greencc.commands import dispatch
from greencc.profile import model
from greencc.profile.columns import NONE
from greencc.profile.combine import add_runs, as_repeats
from greencc.profile.part import UNPLACED, Part, narrowed
from greencc.profile.store import read_profile, write_profile
from greencc.reports.formats import FORMATS
from greencc.reports.listings import LISTINGS
from tests.support.commands import PROGRAMS, ROOT, function, report, sh

SOURCE = "reports/two_parts.c"
LINES = {
    text.rpartition("// ")[2]: number
    for number, text in enumerate((PROGRAMS / SOURCE).read_text().splitlines(), 1)
}


@pytest.fixture
def path(built, made_once):
    def make(folder):
        sh("greencc", "run", "-q", "-o", folder / "p", built(SOURCE, "-pthread"))

    return made_once(SOURCE, make) / "p"


@pytest.fixture
def run(path):
    return read_profile(path).runs[0]


@pytest.fixture
def pause(run):
    """A time between the two phases."""
    first = [row for row in run.timeline if row.thread == 0 and row.region is not None]
    return max(row.end_seconds for row in first) + 0.1


def part(path, *options):
    return report(path, *map(str, options))


def exported(path, form, *options):
    """Some formats warn of a part's few samples on the standard error, which `show` refuses."""
    assert dispatch(["report", str(path), "--format", form, "-o", "out", *options], ["report"]) == 0
    return Path("out").read_bytes()


def joules(document):
    return document["energy"]["program_joules"]


def ways(run, pause):
    """Three ways to choose the first phase, each with the same way to choose the second."""
    yield ("--to", pause), ("--from", pause)
    yield ("--thread", run.threads[0].tid), ("--thread", run.threads[1].tid)
    yield ("--region", "first"), ("--region", "second")


def test_each_phase_names_its_own_function_and_lines(path, run, pause):
    whole = part(path)
    assert whole["part"] is None
    for pair in ways(run, pause):
        first, second = (part(path, *options) for options in pair)
        for document, name, other in ((first, "first", "second"), (second, "second", "first")):
            names = {row["name"] for row in document["functions"]}
            assert f"{name}_phase" in names and f"{other}_phase" not in names
            assert f"{other}_phase" not in {row["callee"] for row in document["calls"]}
            own = function(document, f"{name}_phase")
            assert own["samples"] == function(whole, f"{name}_phase")["samples"]
            assert document["part"]["share"] == pytest.approx(joules(document) / joules(whole))
            assert document["part"]["share"] == pytest.approx(0.5, abs=0.15)
            for key in ("functions", "lines", "files", "causes"):
                assert sum(r["joules"] for r in document[key]) == pytest.approx(joules(document))
        for document, ran, idle in ((first, "early", "late"), (second, "late", "early")):
            lines = Counter()  # the loops of one function, each on two lines
            for row in document["causes"]:
                for word in (ran, idle):
                    lines[word] += row["joules"] * (row["line"] in (LINES[word] - 1, LINES[word]))
            assert lines[ran] > 20 * lines[idle]


def test_the_parts_add_up_to_the_whole_and_agree_with_its_rows(path, run, pause):
    whole = part(path)
    rests = [(), ("--thread", "[not sampled]"), ("--region", "[outside]")]
    for (first, second), rest in zip(ways(run, pause), rests, strict=True):
        together = joules(part(path, *first)) + joules(part(path, *second, *rest))
        assert together == pytest.approx(joules(whole))
    for row in whole["regions"][:-1]:
        assert joules(part(path, "--region", row["name"])) == pytest.approx(row["joules"])
    thread = part(path, "--thread", "second")
    assert thread["part"]["threads"] == [run.threads[1].tid]
    assert joules(thread) == pytest.approx(run.threads[1].joules)
    inner = part(path, "--region", "inner", "--thread", run.threads[0].tid, "--to", pause)
    assert inner["functions"][0]["name"] == "shared"
    assert inner["functions"][0]["joules"] < 0.7 * function(whole, "shared")["joules"]


@pytest.mark.parametrize("seed", range(4))
def test_any_partition_adds_up_in_every_table(run, seed):
    chance = np.random.default_rng(seed)

    def halves(rows):
        names = chance.permutation([NONE, *range(len(rows))]).tolist()
        cut = chance.integers(1, len(names))
        return tuple(names[:cut]), tuple(names[cut:])

    times = [0, *np.sort(chance.uniform(0, run.totals.wall_seconds, 3)).tolist(), np.inf]
    choices = itertools.product(itertools.pairwise(times), halves(run.threads), halves(run.regions))
    parts = [narrowed(run, Part(*span, threads, regions)) for span, threads, regions in choices]
    whole = narrowed(run, Part())
    for name in ("program_joules", "cpu_seconds"):
        found = sum(getattr(its.totals, name) for its in parts)
        assert found == pytest.approx(getattr(run.totals, name))
    for table in ("functions", "frames", "blocks", "instructions", "threads", "regions"):
        found = np.sum([[row.joules for row in getattr(its, table)] for its in parts], axis=0)
        assert found == pytest.approx([row.joules for row in getattr(whole, table)]), table
    *functions, unplaced = whole.functions
    lacking = [was.joules - now.joules for was, now in zip(run.functions, functions, strict=True)]
    assert unplaced.name == UNPLACED and min(lacking) > -1e-9
    assert sum(lacking) == pytest.approx(unplaced.joules)
    assert unplaced.joules < 0.1 * run.totals.program_joules


def test_every_view_and_format_names_the_part_and_its_share(path, show):
    document = part(path, "--region", "second")
    share = f"{document['part']['share']:.1%}"
    for by in LISTINGS:
        text = show("report", path, "--region=second", "--by", by)
        assert f"region second, with {share} of the run" in text and "first_phase" not in text
    for form in ("markdown", "callgrind", "speedscope", "folded"):
        text = exported(path, form, "--region=second").decode()
        assert "region second" in text and share in text.replace("\\", "")
    stacks = [line.rpartition(" ") for line in text.splitlines()]
    assert sum(int(nanojoules) for *_, nanojoules in stacks) == round(joules(document) * 1e9)
    assert "second_phase" in text and "first_phase" not in text
    for form in FORMATS:
        assert exported(path, form) != exported(path, form, "--region=second"), form


def test_what_cannot_be_cut_is_said_to_cover_the_whole_run(path, show):
    whole, document = part(path), part(path, "--region", "second")
    assert function(document, "shared")["calls"] == 2
    keys = document["part"]["whole_run_keys"]
    assert {"functions.calls", "blocks.count", "threads.wakeups", "counted"} <= {*keys}
    for key in ("total_joules", "probe_joules"):
        assert f"energy.{key}" in keys and document["energy"][key] == whole["energy"][key]
    before, after = (function(its, "shared") for its in (whole, document))
    same = {key for key, value in after.items() if value and value == before[key]}
    listed = {key.removeprefix("functions.") for key in keys if key.startswith("functions.")}
    assert same - {"name", "object", "address", "file", "line"} == listed

    text = show("report", path, "--region=second")
    assert "Calls*" in text and "* This cannot be cut by time, and covers the whole run." in text
    assert "From a total" not in text and "*" not in show("report", path)
    assert "cover the whole run" in show("annotate", path, "shared", "--region=second")
    row = next(csv.DictReader(exported(path, "csv", "--region=second").decode().splitlines()))
    assert (row["part"], set(row["whole_run_columns"].split())) == ("region second", listed)


def test_annotate_and_advise_narrow(path, show, capsys):
    def own(*options):
        text = show("annotate", path, "first_phase", "--no-assembly", *options)
        return re.search(r"^(.*) \(.*\) self", text, re.M)[1]

    assert own("--region=second") == "0 J" != own("--region=first")

    def findings(*options):
        assert dispatch(["advise", str(path), "--format=json", *options], ["advise"]) == 0
        document = json.loads(capsys.readouterr().out)
        return document, {r["kind"]: r for r in document["findings"] if r["line"] == LINES["churn"]}

    (_, whole), (_, first) = findings(), findings("--region=first")
    document, second = findings("--region=second")
    before, after = whole["allocation-churn"], second["allocation-churn"]
    assert not first and after["evidence"] == before["evidence"]
    assert after["joules"] == pytest.approx(before["joules"], rel=0.1)
    assert after["share"] == pytest.approx(after["joules"] / document["part"]["joules"])
    assert "part-whole-evidence" in [notice["code"] for notice in document["notices"]]


def test_a_cut_inside_a_span_and_few_samples_say_how_far_to_trust_them(path, run, show, capsys):
    start, end, *_ = max((r.start_seconds, r.end_seconds) for r in run.timeline if r.samples)
    options = ("--from", start, "--to", start + (end - start) / 4)
    span, quarter = part(path, "--from", start, "--to", end), part(path, *options)
    assert joules(quarter) == pytest.approx(joules(span) / 4)
    assert quarter["part"]["low_joules"] == 0
    assert quarter["part"]["high_joules"] == pytest.approx(joules(span))
    assert span["part"]["low_joules"] == span["part"]["high_joules"]
    codes = [{notice["code"] for notice in its["notices"]} for its in (span, quarter)]
    assert "part-few-samples" in codes[0] and codes[1] - codes[0] == {"part-cuts-spans"}
    assert "the part ends inside a span, so its energy is between" in " ".join(
        show("report", path, *options).split()
    )
    assert dispatch(["report", str(path), "--format=folded", *map(str, options)], ["report"]) == 0
    assert "warning: Time is kept in spans" in capsys.readouterr().err


def test_repeats_give_a_part_its_own_interval_and_per_its_own_entries(path, run):
    once, twice = read_profile(path), read_profile(path)
    (other,) = twice.runs
    doubled = np.where(other.timeline.column("thread") == 1, 2, 1)
    other.timeline = other.timeline.replace(joules=other.timeline.column("joules") * doubled)
    for thread in other.threads:
        thread.pid, thread.tid = thread.pid + 7, thread.tid + 7
    write_profile(as_repeats([once, twice]), Path("both"))
    first, second = (part("both", "--thread", thread.tid) for thread in run.threads)
    alone = run.threads[1].joules
    assert [row["program_joules"] for row in second["repeats"]] == pytest.approx([alone, 2 * alone])
    # Student's t for one degree of freedom is 12.706.
    interval = second["intervals"]["program_joules"]
    assert (interval["mean"], interval["high"]) == pytest.approx((1.5 * alone, 7.853 * alone), 1e-3)
    assert first["intervals"]["program_joules"]["high"] == pytest.approx(joules(first))
    each = part(path, "--region=first", "--per=inner")
    assert each["per"]["joules"] == pytest.approx(joules(part(path, "--region=first")))
    assert joules(part(path, "--thread=second", "--per=4")) == pytest.approx(alone / 4)


def test_an_id_keeps_that_thread_on_every_host(path, run):
    profile = read_profile(path)
    profile.runs = [add_runs([run, run])]
    write_profile(profile, Path("job"))
    document = part("job", "--thread", run.threads[1].tid)
    (repeat,) = document["repeats"]
    assert joules(document) == repeat["program_joules"] == pytest.approx(2 * run.threads[1].joules)


def test_the_time_before_a_window_is_not_in_a_parts_wall_time(path, pause):
    profile, delay = read_profile(path), 1000
    (run,) = profile.runs
    times = {name: run.timeline.column(name) + delay for name in ("start_seconds", "end_seconds")}
    run.timeline = run.timeline.replace(**times)
    write_profile(profile, Path("late"))
    first, second = (part("late", option, delay + pause) for option in ("--to", "--from"))
    assert first["wall_seconds"] + second["wall_seconds"] == pytest.approx(run.totals.wall_seconds)
    assert min(first["wall_seconds"], second["wall_seconds"]) > 0.1


def test_in_a_domain_a_thread_or_region_has_the_joules_of_its_row(path):
    """Both threads run `shared`, and the second draws five times as much of the domain."""
    profile = read_profile(path)
    (run,) = profile.runs
    dram = Counter()
    for row in (row for row in run.timeline if row.function is not None):
        for kind in ("function", "thread", "region"):
            dram[f"{kind}s", getattr(row, kind)] += row.joules * (0.5 if row.thread == 1 else 0.1)
    whole = sum(dram.values()) / 3
    run.domains = [model.Domain("dram", whole, 0.0, 0.0, 0.0, whole)]
    run.shares = [
        model.Share("dram", kind, at, float(dram[kind, at]))
        for kind in ("functions", "threads", "regions")
        for at in range(len(getattr(run, kind)))
    ]
    write_profile(profile, Path("p"))
    for options, key in (("--thread=second", ("threads", 1)), ("--region=inner", ("regions", 1))):
        assert joules(part("p", "--domain=dram", options)) == pytest.approx(dram[key], rel=0.02)
    firefox = exported("p", "firefox", "--domain=dram").decode()
    assert "Only the total is kept by time" in firefox


def test_a_name_may_be_given_as_it_is_shown(path, show):
    profile = read_profile(path)
    (run,) = profile.runs
    run.threads[1].name = run.regions[2].name = "a\x1b\ufffd"
    write_profile(profile, Path("p"))
    for option, word in itertools.product(
        ("--thread", "--region"), ("a\\x1b\ufffd", "a\x1b\udcff")
    ):
        assert "second_phase" in show("report", "p", option, word)


def test_bad_choices_say_what_there_is(path, run, pause, show):
    main, second = (thread.tid for thread in run.threads)
    for options, words in {
        ("--thread", "nobody"): f"{second} (second)",
        ("--thread", "0"): f"{main} (two_parts)",
        ("--region", "x\x1b"): "no region x\\x1b; it has first, first/inner and second",
        ("--from", "0.2", "--to", "0.1"): "--to 0.1 is not after --from 0.2",
        ("--to", "0"): "choose seconds from 0 to ",
        ("--from", "1e6"): "is not within the run; choose seconds from 0 to ",
        ("--from", "nan"): "not a number of seconds",
        ("--region", "second", "--to", pause): "what you chose ran from ",
        ("--region", "inner", "--thread", second): "that thread ran in ",
        ("--to", pause, "--per", "shared"): "counted over the whole run",
        ("--region", "inner", "--per", "first"): "counted over the whole run",
    }.items():
        assert words in show("report", path, *options, status=2)


def test_profiles_that_keep_no_times_give_a_remedy(built, show):
    released = ROOT / "tests/released/174e066/modelled.greencc.gz"
    Path("old").write_bytes(gzip.decompress(released.read_bytes()))
    assert "no timeline" in (said := show("report", "old", "--to=1", status=2))
    assert "record it again" in said
    program = built("two_phases.c", "-pthread")
    sh("greencc", "run", "-q", "--tracer=count", "-o", "counted", program)
    said = show("annotate", "counted", "main", "--region=first", status=2)
    assert "--tracer count does not keep" in said and "--tracer sample" in said


def test_a_crowded_timeline_says_what_it_lost(path, run):
    profile = read_profile(path)
    rows = run.timeline
    for code, lost in (("lines-rough", ["block"]), ("unplaced", ["block", "frame", "function"])):
        profile.runs[0].timeline = rows.replace(
            **{n: np.where(rows.column("thread") == 1, NONE, rows.column(n)) for n in lost}
        )
        write_profile(profile, Path("crowded"))
        for region in ("first", "second"):
            document = part("crowded", "--region", region)
            codes = [notice["code"] for notice in document["notices"]]
            assert (f"part-{code}" in codes) == (region == "second")
            assert sum(r["joules"] for r in document["lines"]) == pytest.approx(joules(document))


def test_a_slow_meter_and_a_trace_say_what_a_part_lacks(path):
    profile = read_profile(path)
    profile.warnings.append(Notice("slow-meter", "The meter is too slow"))
    (run,) = profile.runs
    run.totals.traced_seconds = run.totals.cpu_seconds
    for row in run.functions:
        row.traced_joules = row.joules
    write_profile(profile, Path("p"))
    document = part("p", "--thread=second")
    assert {"part-by-cpu-time", "part-of-trace"} <= {its["code"] for its in document["notices"]}
    shared = function(document, "shared")
    assert shared["traced_joules"] == 0 < shared["error_joules"]


def test_only_a_table_with_errors_has_their_column(path, show):
    def heading(by):
        return next(row for row in show("report", path, "--by", by).splitlines() if "Share" in row)

    assert "±" in heading("cause") and "±" not in heading("call")
    document = part(path)
    samples = sum(row["samples"] for row in document["functions"])
    assert sum(row["samples"] for row in document["causes"]) == samples
    row = document["causes"][0]
    share = row["samples"] / samples
    binomial = (share * (1 - share) / samples) ** 0.5
    assert row["error_joules"] / row["joules"] == pytest.approx(binomial / share, rel=0.01)


def test_an_import_agrees_with_perf_and_follows_the_meter(built, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    record = ["perf", "record", "--no-bpf-event", "-N", "-e", "cpu-clock", "-F", "1000"]
    record += ["-o", "perf.data"]
    if not shutil.which("perf") or sh(*record, built(SOURCE, "-pthread"), status=None).returncode:
        pytest.skip("perf cannot record here")
    fields = (
        sh("perf", "script", "-f", "-i", "perf.data", "--ns", "-F", "tid,time")
        .stdout.replace(":", "")
        .split()
    )
    tids, times = fields[::2], [float(time) for time in fields[1::2]]
    change = times[tids.index(tids[len(tids) * 3 // 4])] - 0.1  # in the pause
    ticks = np.arange(times[0] - 1, times[-1] + 1, 0.005)
    Path("log").write_text(
        "seconds,watts\n" + "".join(f"{t:.6f},{20 * (t > change)}\n" for t in ticks)
    )
    sh("greencc", "import", "-q", "perf.data", "-o", "p", "--energy", "log")
    seconds = part("p")["wall_seconds"]
    start = times[-1] - seconds

    own = ("first_phase", "second_phase", "shared")

    def by_perf(*options):
        words = ["perf", "report", "-f", "-i", "perf.data", "--stdio", "-F", "sample,pid,sym"]
        found = Counter()
        for row in map(str.split, sh(*words, *options).stdout.splitlines()):
            if row and row[-1] in own:
                found[row[-1]] += int(row[0])
        return found

    def ours(*options):
        rows = part("p", *options)["functions"]
        return {
            row["name"]: row["samples"] for row in rows if row["name"] in own and row["samples"]
        }

    span, tid = seconds / model.MOST_TIMELINE_SPANS, tids[len(tids) * 3 // 4]
    for first, last in ((10, 60), (31, 170), (150, 195)):
        cut = ("--from", first * span, "--to", last * span)
        window = ("--time", f"{start + first * span:.9f},{start + last * span:.9f}")
        assert ours(*cut) == by_perf(*window) != {}
    assert ours("--thread", tid) == by_perf("--tid", tid) != {}

    dark, lit = part("p", "--to", change - start), part("p", "--from", change - start)
    assert dark["cpu_seconds"] == pytest.approx(lit["cpu_seconds"], rel=0.3)
    assert joules(dark) < 0.01 * joules(lit)
