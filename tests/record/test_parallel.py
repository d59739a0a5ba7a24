"""Real OpenMP and MPI programs."""

import shutil
from pathlib import Path

import pytest

from tests.support.commands import assert_adds_up, build, calls, mpirun, profile, report, sh


def test_openmp_counts_are_exact():
    document = profile(build("parallel/openmp.c", "-fopenmp"))
    assert calls(document).items() >= {"per_item": 1000, "per_thread": 4, "main": 1}.items()


@pytest.mark.alone
@pytest.mark.skipif(not shutil.which("mpicc.openmpi"), reason="needs Debian's libopenmpi-dev")
def test_four_ranks_add_up_to_the_meter(rapl, monkeypatch):
    monkeypatch.setenv("OMPI_CC", "greencc")
    program = build("parallel/ranks.c", compiler="mpicc.openmpi")
    launcher = [*mpirun(), "-n", "4"]
    job = sh(*launcher, "greencc", "run", "--idle", "12", "-o", "job.greencc", program)
    paths = [Path(f"job.rank{rank}.greencc") for rank in range(4)]
    ranks = [report(path) for path in paths]
    assert [calls(rank)["step"] for rank in ranks] == [10, 20, 30, 40]

    assert "4 ranks" in sh("greencc", "merge", *paths, "-o", "job.greencc").stdout
    merged = report("job.greencc")
    assert_adds_up(merged)
    assert calls(merged).items() >= {"step": 100, "main": 4}.items()
    assert [row["rank"] for row in merged["ranks"]] == [0, 1, 2, 3]

    first = min(rank["started_at"] for rank in ranks)
    last = max(rank["started_at"] + rank["wall_seconds"] for rank in ranks)
    truth = 12 * (last - first) + sum(map(float, job.stdout.split()))
    assert merged["energy"]["total_joules"] == pytest.approx(truth, rel=0.01)
    assert sum(rank["energy"]["total_joules"] for rank in ranks) > 2 * truth
    partial = sh("greencc", "merge", *paths[:3], "-o", "part.greencc").stdout
    assert "no profile of rank 3" in partial
