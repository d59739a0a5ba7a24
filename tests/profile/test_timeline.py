"""A timeline says when each thread ran what, and adds up, however profiles are combined."""

import os
from collections import Counter, defaultdict
from copy import deepcopy
from pathlib import Path

import pytest

from greencc.attribute.attribution import attribute
from greencc.profile import model
from greencc.profile.combine import add_runs, divided, in_domain
from greencc.profile.selection import Selection
from greencc.profile.store import read_profile, write_profile
from greencc.record.recorder import record
from greencc.reports.view import view
from greencc.tracers.request import Request
from tests.support.commands import report, sh


def sums(run, field):
    found = defaultdict(float)
    for row in run.timeline:
        found[getattr(row, field)] += row.joules
    return found


def assert_adds_up(run):
    assert sum(row.joules for row in run.timeline) == pytest.approx(run.totals.program_joules)
    assert all(row.joules >= 0 for row in run.timeline)
    assert len({row.start_seconds for row in run.timeline}) <= model.MOST_TIMELINE_SPANS
    for field, rows in (("function", run.functions), ("frame", run.frames)):
        found = sums(run, field)
        assert all(found[row.id] <= row.joules * (1 + 1e-9) for row in rows)


def phases(built, **options):
    command = [str(built("two_phases.c", "-pthread"))]
    return record(Request(command, discard_output=True, **options))


def rows_of(run, name):
    return [
        r for r in run.timeline if r.function is not None and run.functions[r.function].name == name
    ]


@pytest.mark.parametrize("stacks", [True, False])
def test_each_phase_has_its_own_time_thread_and_region(built, stacks):
    with phases(built, stacks=stacks) as recording:
        write_profile(attribute(recording), Path("p"))
    (run,) = read_profile(Path("p")).runs
    assert_adds_up(run)
    first, second = rows_of(run, "first_phase"), rows_of(run, "second_phase")
    assert max(row.start_seconds for row in first) <= min(row.start_seconds for row in second)
    assert {run.regions[row.region].name for row in first} == {"first"}
    assert {run.regions[row.region].name for row in second} == {"second"}
    (one,), (other,) = ({row.thread for row in rows} for rows in (first, second))
    assert run.threads[one].tid == run.threads[one].pid != run.threads[other].tid
    assert all((row.frame is not None) == stacks for row in first + second)
    by_thread = sums(run, "thread")
    for position, thread in enumerate(run.threads):
        assert by_thread[position] == pytest.approx(thread.joules)
    by_region, by_block = sums(run, "region"), Counter()
    for region in run.regions:
        assert by_region[region.id] == pytest.approx(region.joules)
    for row in first + second:
        by_block[row.block] += row.samples
    phases_own = {first[0].function, second[0].function}
    assert by_block == {
        b.id: b.samples for b in run.blocks if b.samples and b.function in phases_own
    }
    assert sum(row.samples for row in run.timeline) == sum(t.samples for t in run.threads)
    assert sum(row.cpu_seconds for row in run.timeline) == pytest.approx(run.totals.cpu_seconds)


def test_it_adds_up_when_runs_are_added_divided_or_narrowed_to_a_domain(rapl, built):
    with phases(built, idle_watts=10) as recording:
        profile = attribute(recording)
    (run,) = profile.runs
    assert_adds_up(in_domain(profile, "package").runs[0])
    choices = (["first"], ["second", "[outside]"])
    parts = [view(profile, "package", None, Selection(regions=names)) for names in choices]
    found = sum(part.run.totals.program_joules for part in parts)
    assert found == pytest.approx(parts[0].whole.run.totals.program_joules)
    assert "part-of-domain" in [notice.code for notice in parts[0].profile.warnings]
    assert_adds_up(divided(run, 7, whole_counts=False))
    repeats = add_runs([run, run], same_tasks=True)
    assert_adds_up(repeats)
    assert [r.joules for r in repeats.timeline] == pytest.approx(
        [2 * r.joules for r in run.timeline]
    )

    later, wall = deepcopy(run), run.totals.wall_seconds
    later.totals.started_at += 3 * wall
    job = add_runs([later, run])
    assert_adds_up(job)
    assert job.totals.started_at == run.totals.started_at
    assert max(row.end_seconds for row in job.timeline) <= 4.001 * wall
    early = [row for row in job.timeline if row.start_seconds < 2 * wall]
    assert sum(row.joules for row in early) == pytest.approx(run.totals.program_joules)
    assert all(row.thread is None or row.thread >= len(run.threads) for row in early)
    assert sum(r.samples for r in job.timeline) == 2 * sum(r.samples for r in run.timeline)

    later.timeline = []  # as in format 1
    assert not add_runs([run, later]).timeline


def test_unsampled_energy_lies_where_the_meter_showed_it(rapl, built):
    command = [str(built("reports/short_threads.c", "-pthread"))]
    with record(Request(command, idle_watts=12)) as recording:
        profile = attribute(recording)
    if profile.sampler != "perf_event":
        pytest.skip("timers sample the shortest threads too")
    (run,) = profile.runs
    assert_adds_up(run)
    whole = run.totals.program_joules
    assert sums(run, "thread")[None] > 0.2 * whole

    def shown_by(seconds):
        """The meter's energy above idle, in the windows that began before a time."""
        spans = [span for span in run.power if span.start_seconds < seconds]
        return sum(max(s.joules - 12 * (s.end_seconds - s.start_seconds), 0) for s in spans)

    for span in run.power:
        so_far = sum(row.joules for row in run.timeline if row.end_seconds <= span.end_seconds)
        assert so_far <= 1.06 * shown_by(span.end_seconds) + 0.002 * whole
    ends = [row.end_seconds for row in run.timeline if row.region is not None]
    assert max(ends) < run.totals.wall_seconds - 0.4
    assert sums(run, "region")[0] == pytest.approx(run.regions[0].joules)
    assert run.regions[0].joules <= 1.06 * shown_by(max(ends))


def test_a_crowded_span_keeps_its_costliest_rows_and_loses_no_energy(built, monkeypatch):
    monkeypatch.setattr(model, "MOST_TIMELINE_SPANS", 1)
    with phases(built) as recording:
        (whole,) = attribute(recording).runs
        monkeypatch.setattr(model, "MOST_SPAN_ROWS", 1)
        (run,) = attribute(recording).runs
    assert_adds_up(run)
    assert len(run.timeline) <= 4
    assert len({row.function for row in run.timeline} - {None}) <= 1
    assert len([row for row in whole.timeline if row.function is not None]) > 1


def test_a_merged_job_and_a_run_without_samples_add_up(rapl, built):
    for rank in "01":
        job = {"OMPI_COMM_WORLD_RANK": rank, "OMPI_COMM_WORLD_SIZE": "2"}
        sh(
            "greencc",
            "run",
            "--idle=10",
            "-o",
            "p.greencc",
            built("two_phases.c", "-pthread"),
            env=os.environ | job,
        )
    sh("greencc", "merge", "p.rank0.greencc", "p.rank1.greencc", "-o", "job")
    sh(
        "greencc",
        "run",
        "--idle=10",
        "--tracer=count",
        "-o",
        "bare",
        built("two_phases.c", "-pthread"),
    )
    for name in ("job", "bare"):
        assert_adds_up(read_profile(Path(name)).runs[0])
    whole, part = report("job"), report("job", "--region=second")
    (second,) = (row for row in whole["regions"] if row["name"] == "second")
    assert part["energy"]["program_joules"] == pytest.approx(second["joules"])
    assert part["ranks"] == whole["ranks"] and "ranks" in part["part"]["whole_run_keys"]
    named = report("job", "--thread=two_phases")  # without "(rank 0)"
    assert len(named["part"]["threads"]) == 4
