"""`greencc merge` on profiles whose true totals are known."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from greencc.commands import dispatch
from greencc.profile import model
from greencc.profile.columns import Table
from greencc.profile.header import Baseline, Machine, PowerModel, RankShare
from greencc.profile.store import write_profile
from tests.support.commands import assert_adds_up, calls, report

EPOCH = 1.8e9
IDLE_WATTS = {"package": 10, "dram": 2}
MODEL = {"name": "Zen 4", "watts": 4, "low_watts": 2, "high_watts": 8, "fitted": True}


def meter_watts(domain, second):
    """A node's power rises as time passes, so a second taken twice or not at all shows."""
    return {"package": 50 + 10 * second, "dram": 7 + second, "gpu": 100}[domain]


def metered(domains, seconds):
    return sum(meter_watts(domain, second) for domain in domains for second in seconds)


def rank(number, seconds=range(4), share=0.5, host="a", job="7", size=None):
    """One that saw its node's meter for these seconds, and claims a share of what is above idle."""
    start = seconds[0]
    power = [
        model.Power(second - start, second - start + 1, domain, 0, meter_watts(domain, second))
        for second in seconds
        for domain in (*IDLE_WATTS, "gpu")
    ]

    def account(*domains):
        total, idle = metered(domains, seconds), sum(map(IDLE_WATTS.get, domains)) * len(seconds)
        own = (total - idle) * share
        return total, idle, total - idle - own, own * 0.1, own * 0.9

    totals = model.Totals(EPOCH + start, 0, len(seconds), 1.0, *account(*IDLE_WATTS), None, None)
    domains = [model.Domain(name, *account(name)) for name in IDLE_WATTS]
    run = model.Run(
        totals,
        functions=[model.Function(0, None, "solve", calls=5, joules=totals.program_joules)],
        threads=[model.Thread(9, 9, "app", 1, 1.0, totals.program_joules)],
        power=power,
        domains=domains,
        shares=[model.Share(one.name, "functions", 0, one.program_joules) for one in domains],
    )
    return model.Profile(
        *(["app"], "/", "sample", "timers", "powercap", "measured", list(IDLE_WATTS)),
        idle=Baseline(12, "--idle"),
        model=None,
        cost_table=None,
        machine=Machine(host=host, rank=number, job_id=job, ranks=size),
        warnings=[],
        runs=[run],
    )


def modelled(profile, **changes):
    power = PowerModel(**MODEL | {"input": "CPU time"} | changes)
    totals = model.Totals(EPOCH + profile.machine.rank, 0, 4, 1, *[0] * 5, None, None)
    totals.total_joules = totals.program_joules = joules = power.watts
    run = model.Run(totals, functions=[model.Function(0, None, "solve", joules=joules)])
    return replace(
        profile, meter="model", basis="modelled", domains=[], idle=None, model=power, runs=[run]
    )


def run_merge(*profiles, output="job.greencc"):
    paths = [f"{index}.greencc" for index in range(len(profiles))]
    for path, profile in zip(paths, profiles, strict=True):
        write_profile(profile, Path(path))
    return dispatch(["merge", *paths, "-o", output], ["merge"])


def merged(*profiles):
    assert run_merge(*profiles) == 0
    document = report("job.greencc")
    assert_adds_up(document)
    joules = sum(row["joules"] for row in document["ranks"])
    assert joules == pytest.approx(document["energy"]["program_joules"])
    return document


def test_each_node_is_counted_once_over_the_union_of_its_ranks():
    on_a = [rank(1, range(2, 7), 0.8), rank(0, range(4), 0.7)]
    document = merged(*on_a, rank(2, range(1, 5), 1, host="b"))
    seconds = [*range(7), *range(1, 5)]
    assert document["energy"]["total_joules"] == pytest.approx(metered(IDLE_WATTS, seconds))
    assert document["energy"]["idle_joules"] == pytest.approx(12 * 11)
    assert document["apart_joules"] == {"gpu": pytest.approx(1100)}
    assert (document["wall_seconds"], document["cpu_seconds"]) == (7, 3)
    assert (calls(document), document["warnings"]) == ({"solve": 15}, [])
    assert [(row["rank"], row["host"]) for row in document["ranks"]] == list(enumerate("aab"))
    assert "app (rank 2)" in {row["name"] for row in document["threads"]}
    package = [span["joules"] for span in document["power"] if span["domain"] == "package"]
    assert package == pytest.approx([50, 120, 140, 160, 180, 100, 110])
    for domain in IDLE_WATTS:
        part = report("job.greencc", "--domain", domain)
        assert_adds_up(part)
        assert part["energy"]["total_joules"] == pytest.approx(metered([domain], seconds))
        joules = sum(row["joules_by_domain"][domain] for row in document["ranks"])
        assert joules == pytest.approx(part["energy"]["program_joules"])


def with_a_worker(profile):
    """Its process, which has pid 9 on any host, spends three quarters in a second thread."""
    (run,) = profile.runs
    quarter = run.totals.program_joules / 4
    run.threads = [
        model.Thread(9, 9, "app", 1, 0.25, quarter),
        model.Thread(9, 10, "app", 3, 0.75, 3 * quarter, "work"),
    ]
    empty = dict.fromkeys(model.Activity.__struct_fields__)
    rows = (
        empty
        | {"start_seconds": 0.0, "end_seconds": 4.0, "thread": at, "function": 0}
        | {key: getattr(thread, key) for key in ("samples", "cpu_seconds", "joules")}
        for at, thread in enumerate(run.threads)
    )
    run.timeline = Table.of(model.Activity, [model.Activity(**row) for row in rows])
    return profile


def test_two_hosts_with_one_pid_keep_a_process_each():
    document = merged(with_a_worker(rank(0, share=0.9)), with_a_worker(rank(1, host="b")))
    assert [(row["kind"], row["pid"], row["label"]) for row in document["threads"]] == [
        (kind, 9, label)
        for name in ("app (rank 0)", "app (rank 1)")
        for kind, label in (("process", name), ("thread", "work"), ("thread", name))
    ]
    processes = [row["joules"] for row in document["threads"] if row["kind"] == "process"]
    assert processes == pytest.approx([row["joules"] for row in document["ranks"]])

    assert dispatch(["report", "job.greencc", "--format=firefox", "-o", "f.json"], ["report"]) == 0
    tracks = json.loads(Path("f.json").read_text())["threads"]
    assert sorted((t["pid"], t["processName"], t["name"], t["isMainThread"]) for t in tracks) == [
        (f"9.{n}", f"app (rank {n})", name, is_main)
        for n in (0, 1)
        for name, is_main in (("10 (work)", False), (f"9 (app (rank {n}))", True))
    ]


def test_parts_of_rows_and_pauses():
    late = rank(1, [3, 6])
    late.runs[0].totals.started_at += 0.5
    document = merged(rank(0), late)
    expected = metered(IDLE_WATTS, [0, 1, 2, 3, 6]) + metered(IDLE_WATTS, [3]) / 2
    assert document["energy"]["total_joules"] == pytest.approx(expected)
    assert sum(span["joules"] for span in document["power"]) == pytest.approx(expected + 550)
    assert document["wall_seconds"] == 5.5


def test_claims_beyond_the_meter_are_cut_in_proportion():
    document = merged(rank(0, share=0.8), rank(1, share=0.4))
    active = metered(IDLE_WATTS, range(4)) - 48
    assert document["energy"]["other_joules"] == 0
    assert [row["joules"] for row in document["ranks"]] == pytest.approx(
        [active * 0.6, active * 0.3]
    )
    assert_adds_up(report("job.greencc", "--domain", "dram"))


def test_other_tenants_are_flagged_and_sibling_ranks_are_not():
    shared = [rank(number, share=0.25, host="shared") for number in (2, 3)]
    document = merged(rank(0), rank(1), *shared)
    assert [row["other_tenants"] for row in document["ranks"]] == [False, False, True, True]
    (warning,) = document["warnings"]
    assert "about 50% of the energy above idle on shared" in warning


def test_modelled_ranks_add_up():
    document = merged(modelled(rank(0)), modelled(rank(1), name="generic", watts=6, high_watts=20))
    assert (document["basis"], document["idle"], document["wall_seconds"]) == ("modelled", None, 5)
    assert (document["energy"]["total_joules"], document["energy"]["high_joules"]) == (10, 28)
    assert document["ranks"][0]["other_tenants"] is None


def dedicated(profile, cpu_seconds):
    """One thread of 2 W with a step of 10 W, which lives for 4 s from its rank's number."""
    profile = modelled(profile, watts=12, tenancy="dedicated", step_watts=10, slope_watts=2)
    run = profile.runs[0]
    run.totals.cpu_seconds = cpu_seconds
    run.totals.total_joules = run.totals.program_joules = run.functions[0].joules = 12 * cpu_seconds
    return profile


def test_a_node_pays_the_step_once():
    ranks = [dedicated(rank(number, host=host), 4) for number, host in enumerate("aab")]
    document = merged(*ranks)
    joules = [8 + 10 * (1 + 3 / 2)] * 2 + [48]
    assert [row["joules"] for row in document["ranks"]] == pytest.approx(joules)
    assert document["model"]["watts"] * 12 == pytest.approx(document["energy"]["total_joules"])


def test_ranks_that_mostly_sleep_each_pay_the_step():
    document = merged(dedicated(rank(0), 1), dedicated(rank(1), 1))
    assert document["energy"]["total_joules"] == pytest.approx(24)


def test_ranks_of_different_models_are_refused(capsys):
    assert run_merge(modelled(rank(0)), dedicated(rank(1), 1)) != 0
    assert "as dedicated" in capsys.readouterr().err


def test_processes_with_no_rank_are_numbered_in_order():
    document = merged(rank(None, host="b"), rank(None, host="a"))
    assert [(row["rank"], row["host"]) for row in document["ranks"]] == [(0, "b"), (1, "a")]


def test_missing_failed_and_stale_ranks_are_named():
    failed = rank(2, range(10, 12), size=7)
    failed.runs[0].totals.exit_code = 9
    document = merged(rank(0, size=7), failed)
    said = " ".join(document["warnings"])
    assert "no profile of ranks 1, 3-6," in said
    assert "failed in rank 2," in said
    assert "never all running at once" in said
    assert document["exit_code"] == 9


@pytest.mark.parametrize(
    ("second", "said"),
    [
        (rank(0, host="b"), "0.greencc and 1.greencc are both rank 0"),
        (rank(1, job="8"), "1.greencc is a rank of job 8"),
        (rank(None), "1.greencc is no rank"),
        (modelled(rank(1)), "1.greencc is modelled"),
        (replace(rank(1), domains=["package"]), "the same --meter"),
        (replace(rank(1), tracer="none"), "the same --tracer"),
        (replace(rank(1), runs=rank(1).runs * 2), "2 repeats"),
        (
            replace(rank(1), ranks=[RankShare(1, "a", 0, 0, 1, 1, 1, {}, None, None, 1, None)]),
            "already merged",
        ),
    ],
)
def test_profiles_that_are_not_one_job_are_refused(second, said, capsys):
    assert run_merge(rank(0), second) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert said in line
    assert not Path("job.greencc").exists()


def test_a_copy_of_a_profile_with_no_rank_is_refused(capsys):
    assert run_merge(rank(None), rank(None)) == 2
    assert "are both the run on a" in capsys.readouterr().err


def test_an_input_is_never_overwritten(capsys):
    Path("link.greencc").symlink_to("1.greencc")
    assert run_merge(rank(0), rank(1), output="link.greencc") == 2
    assert "one of the profiles" in capsys.readouterr().err
    assert report("1.greencc")["machine"]["rank"] == 1
