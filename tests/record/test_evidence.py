"""Repeats, exports and placement."""

import csv
import os
from pathlib import Path

import pytest
from scipy import stats

from greencc.record.topology import choose_cpus, read_topology
from tests.support.commands import function, profile, report, sh


def test_repeats_give_means_with_intervals(built):
    once = profile(built("branchy.c"), "20000")
    document = profile(built("branchy.c"), "20000", options=["--repeat", "3"])
    assert document["stdout"] == once["stdout"] * 3
    assert document["counted"]["instructions"] == once["counted"]["instructions"]
    assert function(document, "dense")["calls"] == 4_000_000
    joules = [row["program_joules"] for row in document["repeats"]]
    interval = document["intervals"]["program_joules"]
    expected = stats.ttest_1samp(joules, 0).confidence_interval(0.95)
    assert (interval["low"], interval["high"]) == pytest.approx(expected)
    assert document["energy"]["program_joules"] == pytest.approx(sum(joules) / 3)
    process = document["threads"][0]
    assert [row["kind"] for row in document["threads"] if row["pid"]] == ["process", "thread"]
    assert process["cpu_seconds"] > document["cpu_seconds"] / 2
    halved = report("profile.greencc", "--per", "2")["repeats"]
    assert [row["program_joules"] * 2 for row in halved] == pytest.approx(joules)
    assert "Means of 3 runs" in document["stderr"]


def test_repeats_stop_at_a_failure():
    script = "test -e once && exit 4; touch once"
    document = profile("sh", "-c", script, options=["--repeat", "5"], status=4)
    assert [row["exit_code"] for row in document["repeats"]] == [0, 4]
    assert "Run 2 of 5 failed" in document["warnings"][-1]


def test_totals_only_with_a_given_idle_and_an_export(rapl, built, tmp_path, monkeypatch):
    cpus = tmp_path / "sys/devices/system/cpu"
    for name, text in {
        "cpufreq/policy0/scaling_governor": "powersave",
        "cpufreq/boost": "0",
    }.items():
        (cpus / name).parent.mkdir(parents=True, exist_ok=True)
        (cpus / name).write_text(text)
    (rapl.parent / "constraint_0_power_limit_uw").write_text("65000000\n")
    (rapl.parent / "enabled").write_text("1\n")
    monkeypatch.setenv("SLURM_JOB_ID", "77")
    options = ["--require-measured", "--idle", "12", "--repeat", "2", "--export", "out"]
    document = profile(built("draws_power.c"), "sleep", "0.5", options=[*options, "--tracer=none"])
    assert (document["tracer"], document["blocks"], document["warnings"]) == ("none", [], [])
    assert document["idle"] == {"watts": 12, "source": "--idle"}

    repeats = list(csv.DictReader(Path("out/repeats.csv").read_text().splitlines()))
    readings = list(csv.DictReader(Path("out/readings.csv").read_text().splitlines()))
    assert [row["repeat"] for row in repeats] == ["1", "2"]
    conditions = {"governor": "powersave", "turbo": "False", "job_id": "77", "basis": "measured"}
    assert repeats[0].items() >= (conditions | {"power_cap_watts": '{"package-0": 65.0}'}).items()
    last = [row for row in readings if row["repeat"] == "2"][-1]
    assert int(last["package0_uj"]) / 1e6 == pytest.approx(
        float(repeats[1]["total_joules"]), rel=0.2
    )
    assert "already holds" in sh("greencc", "run", *options, "true", status=125).stderr


def test_compiler_flags_are_kept(built):
    (repeat,) = profile(built("branchy.c"))["repeats"]
    assert "clang" in repeat["compiler_flags"]
    assert "-O2" in repeat["compiler_flags"]


def topology(root, sockets, numbering):
    """Two cores a socket and two threads a core, numbered in either of the usual ways."""
    for cpu in range(sockets * 4):
        core = cpu % (sockets * 2)
        socket, core = (
            (core // 2, core % 2) if numbering == "blocks" else divmod(core, sockets)[::-1]
        )
        folder = root / f"devices/system/cpu/cpu{cpu}/topology"
        folder.mkdir(parents=True)
        (folder / "physical_package_id").write_text(f"{socket}\n")
        (folder / "core_id").write_text(f"{core}\n")
    return read_topology(str(root))


@pytest.mark.parametrize(
    ("sockets", "numbering", "placement", "allowed", "expected"),
    [
        (2, "blocks", "circular", range(8), [0, 2, 1, 3, 4]),
        (2, "blocks", "sequential", range(8), [0, 1, 4, 5, 2]),
        (2, "alternating", "circular", range(8), [0, 1, 2, 3, 4]),
        (2, "alternating", "sequential", range(8), [0, 2, 4, 6, 1]),
        (4, "blocks", "circular", range(16), [0, 2, 4, 6, 1, 3]),
        (4, "alternating", "sequential", range(16), [0, 4, 8, 12, 1, 5]),
        (4, "blocks", "circular", {2, 3, 10, 7}, [2, 7, 3, 10]),
    ],
)
def test_placement(tmp_path, sockets, numbering, placement, allowed, expected):
    places = topology(tmp_path, sockets, numbering)
    assert choose_cpus(len(expected), placement, places, allowed) == expected


def test_the_program_runs_where_it_is_placed():
    script = "grep Cpus_allowed_list /proc/self/status; echo $OMP_PLACES"
    document = profile("sh", "-c", script, options=["--cpus", "1"])
    (cpu,) = document["machine"]["allowed_cpus"]
    assert cpu in os.sched_getaffinity(0)
    assert document["stdout"].split()[1:] == [str(cpu), f"{{{cpu}}}"]


def test_addresses_can_be_kept_the_same():
    if sh("setarch", "-R", "true", status=None).returncode:
        pytest.skip("this container does not allow it")
    options = ["--no-aslr", "--repeat", "2"]
    first, second = profile("grep", "stack", "/proc/self/maps", options=options)[
        "stdout"
    ].splitlines()
    assert first == second


def test_an_interruption_ends_the_repeats():
    script = "trap 'exit 0' TERM; kill -TERM $PPID; sleep 0.2"
    document = profile("sh", "-c", script, options=["--repeat", "50"])
    assert len(document["repeats"]) == 1
    assert "was interrupted" in document["warnings"][-1]


def test_each_repeat_reads_the_same_input():
    Path("input").write_text("a\nb\n")
    with open("input") as file:
        assert profile("wc", "-l", options=["--repeat", "2"], stdin=file)["stdout"] == "2\n2\n"
