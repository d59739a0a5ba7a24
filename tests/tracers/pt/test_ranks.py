"""Ranks that share a node do not each take what one program would."""

import os
import re
from pathlib import Path

import pytest

from greencc.base.job import node_ranks
from tests.support.commands import report, sh

RANK = {"OMPI_COMM_WORLD_RANK": "0", "OMPI_COMM_WORLD_LOCAL_SIZE": "128"}
SLURM = {"SLURM_PROCID": "3", "SLURM_STEP_NUM_TASKS": "11"}


@pytest.mark.parametrize(
    ("variables", "ranks"),
    [
        ({}, 1),
        ({"SLURM_PROCID": "0", "SLURM_STEP_TASKS_PER_NODE": "8"}, 1),
        (SLURM | {"SLURM_STEP_TASKS_PER_NODE": "1(x11)"}, 1),
        (SLURM | {"SLURM_STEP_TASKS_PER_NODE": "3,4(x2)"}, 4),
        (SLURM | RANK | {"SLURM_STEP_TASKS_PER_NODE": "1(x11)"}, 128),
        ({"PMI_RANK": "5", "PMI_SIZE": "8", "MPI_LOCALNRANKS": "1"}, 1),
        ({"PMI_RANK": "5", "PMI_SIZE": "8"}, 8),
        ({"PMIX_RANK": "5"}, 2),
    ],
)
def test_launchers_say_how_many_there_are(variables, ranks, monkeypatch):
    monkeypatch.setattr(os, "environ", variables)
    assert node_ranks() == ranks


def run_rank(*options, script="true"):
    run = ["greencc", "run", "-qo", "job.greencc", *options, "sh", "-c", script]
    bound = ["taskset", "-c", min(os.sched_getaffinity(0))]
    return sh(*bound, *run, env=os.environ | RANK).stdout, report("job.rank0.greencc")


def test_a_rank_neither_traces_nor_polls_and_locks_little_on_other_cpus(real_perf, rapl, spins):
    script = f"{spins} 0.3 0; grep perf_event /proc/$PPID/maps"
    maps, document = run_rank("--idle", "12", "--export", "out", script=script)
    assert (document["tracer"], document["basis"]) == ("sample", "measured")
    assert not Path("perf.txt").exists()
    readings = Path("out.rank0/readings.csv").read_text().splitlines()
    assert len(readings) < 20 + 20 * document["wall_seconds"]
    spans = re.findall(r"^(\w+)-(\w+)", maps, re.MULTILINE)
    *_, other, own = sorted(int(end, 16) - int(start, 16) - 4096 for start, end in spans)
    assert other * 4 <= own


def test_ranks_that_ask_for_a_trace_share_the_room_for_its_buffers(real_perf):
    run_rank("--tracer", "pt")
    pages = int(re.search(r"-m \d+,(\d+)", Path("perf.txt").read_text())[1])
    assert pages == 32 or 128 * os.cpu_count() * pages * 4096 <= 512 << 20
