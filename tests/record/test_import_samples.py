"""Importing what the real perf sampled, against what `perf report` says of the same file."""

import os
import re
import shutil
import struct
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from greencc.base.errors import Absent
from greencc.record.imported_scope import is_window
from greencc.record.recorded_kernel import recorded_kernel_names
from greencc.tracers.perf_data import read_perf_data, records
from greencc.tracers.perf_samples import SAMPLE
from tests.docs.pages import pages
from tests.support.commands import assert_adds_up, function, report, sh, warned

OWN = ["void work<1>(double)", "void work<2>(double)"]
CALLERS = ["often()", "seldom()"]


@pytest.fixture(autouse=True)
def app(built, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("PERF_BUILDID_DIR", raising=False)
    flags = ("-g", "-pthread", "-fno-omit-frame-pointer", "-Wl,--build-id")
    return shutil.copy(built("symbols/two_callers.cpp", *flags, compiler="g++"), tmp_path / "app")


@pytest.fixture
def recorded(built, made_once, app):
    """Make perf.data, of a copy of the program that stays in a shared folder."""

    def copy(*options):
        def make(folder):
            record(*options, command=[shutil.copy(app, folder)], output=folder / "perf.data")

        return Path(shutil.copy2(made_once(("perf", options), make) / "perf.data", "perf.data"))

    return copy


def record(*options, command=("./app",), output="perf.data", event="cpu-clock", cache=False):
    if not shutil.which("perf"):
        pytest.skip("perf is not installed")
    words = ["perf", "record", "--no-bpf-event", "-e", event, "-F", "1000", *["-N"] * (not cache)]
    if output == "-":
        words = ["sh", "-c", '"$@" >perf.data', "sh", *words]
    if (result := sh(*words, *options, "-o", output, *command, status=None)).returncode:
        pytest.skip(f"perf cannot record that here: {result.stderr}")
    return result


def imported(*options):
    sh("greencc", "import", "-q", "perf.data", "-o", "profile.greencc", *options)
    assert_adds_up(document := report("profile.greencc"))
    return document


def refusal(*options):
    said = sh("greencc", "import", "perf.data", *options, status=2).stderr
    assert said.count("\n") == 1
    return said


def by_perf(*options):
    """Each row of `perf report`, by its last column."""
    words = ["perf", "report", "-f", "-i", "perf.data", "--stdio", "-g", "none", "-t", "|", "-q"]
    rows = (line.split("|") for line in sh(*words, *options).stdout.splitlines() if "|" in line)
    found = Counter()
    for figure, name in ((row[0], row[-1]) for row in rows):
        found[perfs_name(re.sub(r"^\[.\] ", "", name.strip()))] += float(figure.strip(" %"))
    return found


def perfs_name(name):
    """Some builds of perf give a C++ function's signature, and some its name alone."""
    return name.removeprefix("void ").partition("(")[0]


def assert_as_perf_reports(document):
    samples = by_perf("--no-children", "-F", "sample,sym")
    periods = by_perf("--no-children", "-F", "period,sym")
    assert sum(row["samples"] for row in document["functions"]) == samples.total()
    assert document["cpu_seconds"] == pytest.approx(periods.total() / 1e9)
    for name in OWN:
        row = function(document, name)
        assert row["samples"] == samples[perfs_name(name)] > 0
        assert row["cpu_seconds"] == pytest.approx(periods[perfs_name(name)] / 1e9)


@pytest.mark.parametrize("options", [(), ("-g",), ("--call-graph", "dwarf,2048")], ids=str)
def test_functions_and_callers_are_as_perf_reports_them(recorded, options):
    recorded(*options)
    document = imported("--meter", "model:shared")
    assert_as_perf_reports(document)
    assert (document["basis"], document["sampler"]) == ("modelled", "perf record")
    assert os.path.basename(document["command"][0]) == "app"
    assert function(document, OWN[0])["file"].endswith("two_callers.cpp")
    assert len({row["tid"] for row in document["threads"] if row["kind"] == "thread"}) == 3
    if options:
        shares = by_perf("--children", "--no-inline", "-s", "sym")
        for name in CALLERS:
            share = function(document, name)["inclusive_joules"]
            share *= 100 / document["energy"]["program_joules"]
            # The two unwinders may differ on a sample in the vDSO or in the loader.
            assert share == pytest.approx(shares[perfs_name(name)], abs=2 if options[1:] else 0.02)
            assert share > 20
    else:
        assert function(document, OWN[0])["inclusive_joules"] is None


@pytest.mark.parametrize(
    ("options", "output"),
    [
        (["-g"], "-"),
        (["-z"], "perf.data"),
        (["--threads"], "perf.data"),
        (["--buildid-mmap", "-d", "--sample-cpu", "-B"], "perf.data"),
    ],
    ids=str,
)
def test_other_forms_of_the_file(options, output):
    record(*options, output=output)
    assert_as_perf_reports(imported())


def test_only_the_event_that_measures_time_is_used():
    record(event="page-faults,cpu-clock,task-clock")
    samples = sum(row["samples"] for row in imported()["functions"])
    events = sh("perf", "script", "-f", "-F", "event").stdout
    assert samples == events.count("cpu-clock") < len(events.split())
    record(event="page-faults", command=["true"])
    assert "has samples of page-faults" in refusal()


def test_cycles_become_time_by_the_gaps_between_samples(recorded):
    """The recording is rewritten as one of cycles at 3 GHz, since few test machines count those."""
    path = recorded()
    seconds, data = imported()["cpu_seconds"], bytearray(path.read_bytes())
    struct.pack_into("<I", data, struct.unpack_from("<Q", data, 24)[0], 0)
    for kind, _, at, body in records(*read_perf_data(path).parts[0]):
        if kind == SAMPLE:  # whose last field is its period
            struct.pack_into("<Q", data, at + len(body), 3 * int.from_bytes(body[-8:], "little"))
    path.write_bytes(data)
    document = imported()
    assert document["cpu_seconds"] == pytest.approx(seconds, rel=0.02)
    assert warned(document, "The samples are of cycles")


def test_a_rebuilt_program_is_found_by_its_build_id_or_not_at_all(app):
    record(cache=True, event="cpu-clock:u")
    os.renames(app, f"root{app}")
    shutil.copy(shutil.which("true"), app)
    samples = function(document := imported(), OWN[0])["samples"]
    assert warned(document, "did not sample the kernel")
    shutil.rmtree(".debug")
    assert function(imported("--symfs", "root"), OWN[0])["samples"] == samples
    document = imported()
    assert warned(document, "app has changed since it was recorded (build id")
    assert {row["name"] for row in document["functions"] if row["object"] == "app"} == {"[unknown]"}


def test_a_rebuilt_program_without_a_recorded_build_id(app):
    record("-B")
    shutil.copy(shutil.which("true"), app)
    assert warned(imported(), "app has changed since it was recorded")


def test_the_kernels_functions_are_as_perf_reports_them():
    record(command=["dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=40"])
    theirs = by_perf("-F", "sample,sym", "-d", "[kernel.kallsyms]")
    if not theirs or theirs.most_common(1)[0][0].startswith("0x"):
        pytest.skip("perf cannot name the kernel's functions here")
    ours = Counter({row["name"]: row["samples"] for row in imported()["functions"]})
    # The two choose differently among aliases.
    assert (theirs & ours).total() > 0.8 * theirs.total()


def test_a_kernel_that_has_moved_since_it_was_recorded():
    symbols = {0x1000: "_stext", 0x1100: "first", 0x1200: "second", 0x1300: "_etext", 0x9000: "mod"}
    (listing := Path(".debug/.build-id/ab/cdef0123/kallsyms")).parent.mkdir(parents=True)
    listing.write_text("".join(f"{at:016x} T {name}\n" for at, name in symbols.items()))
    names = recorded_kernel_names("abcdef0123", ("_stext", 0x5000), [0x51FF, 0x5200, 0xD001])
    assert names == {0x51FF: "first", 0x5200: "second"}
    with pytest.raises(Absent, match="not the running kernel"):
        recorded_kernel_names("0123456789abcdef", ("_stext", 0x5000), [0x5100])


def test_generated_code(built):
    path = record(command=[built("symbols/generates.c", compiler="gcc"), "made"]).stdout.strip()
    try:
        assert function(imported(), "made")["samples"] == by_perf("-F", "sample,sym")["made"] > 0
    finally:
        os.remove(path)


def test_energy_from_a_wattmeters_log(recorded):
    recorded()
    times = [float(t.rstrip(":")) for t in sh("perf", "script", "-f", "-F", "time").stdout.split()]
    ticks = (times[0] - 1 + step / 100 for step in range(int((times[-1] - times[0] + 2) * 100)))
    rows = "".join(f"{t:.6f},20\n" for t in ticks)
    Path("log.csv").write_text(f"seconds,watts\n{rows}")
    stuck = imported("--energy", "log.csv")
    assert (stuck["basis"], "did not move" in str(stuck["warnings"])) == ("modelled", True)
    Path("log.csv").write_text(f"seconds,watts\n{rows.replace(',20', ',12', 1)}")
    document = imported("--energy", "log.csv")
    assert document["basis"] == "measured"
    assert document["energy"]["total_joules"] == pytest.approx(20 * document["wall_seconds"], 1e-3)
    assert function(document, OWN[0])["joules"] > function(document, OWN[1])["joules"] > 0


def test_the_manuals_example():
    record(command=["true"])  # which skips this where perf cannot record
    sh("bash", "-e", "-c", "\n".join(c.text for c in pages()["docs/guides/importing.md"].commands))
    assert function(report("imported.greencc"), CALLERS[0])["inclusive_joules"] > 0


def test_a_truncated_recording(recorded):
    os.truncate(path := recorded(), path.stat().st_size // 2)
    assert "perf.data is truncated" in refusal()


@pytest.mark.parametrize("option", ["-p {} --", "-gp{}", "--pid={} --"])
def test_an_attached_recording_is_named_after_its_process(option):
    with subprocess.Popen(["yes"], stdout=subprocess.DEVNULL) as process:
        try:
            # perf's command gives the length of the recording: here, a tick of CPU time.
            ticks = f"$(cut -d' ' -f14 /proc/{process.pid}/stat)"
            wait = f"end=$(({ticks} + 2)); while [ {ticks} -lt $end ]; do sleep 0.02; done"
            record(command=[*option.format(process.pid).split(), "sh", "-c", wait])
        finally:
            process.kill()
    document = imported()
    assert (document["command"], document["partial"]) == (["yes"], True)


@pytest.mark.parametrize(("options", "partial"), [([], False), (["--delay", "1"], True)])
def test_a_delayed_recording_is_a_window(options, partial):
    record(*options, command=["true", "-D", "5"])
    assert is_window(read_perf_data(Path("perf.data")), {}) == partial
