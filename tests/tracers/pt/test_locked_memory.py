"""Intel PT starts for an ordinary user, beside the sampler, within the usual limits."""

import json
import os
import random
import sys
from pathlib import Path

import pytest

from greencc.tracers.locked_memory import UNLIMITED, Limits, perf_setting, read_limits
from greencc.tracers.pt.buffers import plan_buffers
from greencc.tracers.pt.check import check_pt
from tests.support.commands import report, sh, warned

_CHECK_AT_EACH_LIMIT = """
import resource, sys
from greencc.tracers.pt.check import check_pt
for limit in map(int, sys.argv[1:]):
    resource.setrlimit(resource.RLIMIT_MEMLOCK, (limit, limit))
    print(check_pt())
"""


@pytest.fixture
def new_user():
    """A launcher. The kernel charges locked pages to a user, so this one has no other process."""
    if os.geteuid() or perf_setting("mlock_kb") != 516 or perf_setting("paranoid") not in (1, 2):
        pytest.skip("it needs root, and the usual settings of perf events")
    launcher = ["setpriv", f"--reuid={random.SystemRandom().randrange(40_000, 60_000)}"]
    launcher += ["--securebits=+no_setuid_fixup"]
    launcher += ["--inh-caps=+dac_override", "--ambient-caps=+dac_override"]
    if sh(*launcher, "true", status=None).returncode:
        pytest.skip("root cannot become another user here")
    return launcher


def pages_over_the_limit(limits, ring_bytes, buffers):
    """Charge each mapping as the kernel does: to the user while that fits, then to its process."""
    user_pages = limits.mlock_kb // 4 * limits.cpus
    processes = [
        (limits.soft_bytes, [ring_bytes // 4096 + 1, 8 + 1]),
        (limits.hard_bytes, [buffers.record_pages + 1, buffers.trace_pages]),
    ]
    over = 0
    for limit_bytes, mappings in processes:
        pinned = 0
        for pages in mappings * limits.cpus:
            pinned, user_pages = pinned + max(pages - user_pages, 0), max(user_pages - pages, 0)
        over += max(pinned - limit_bytes // 4096, 0)
    return over


@pytest.mark.parametrize("stacks", [False, True])
@pytest.mark.parametrize(
    ("soft", "hard"), [(0, 0), (64 << 10,) * 2, (8 << 20,) * 2, (64 << 10, UNLIMITED)]
)
def test_the_first_try_fits_on_any_number_of_cpus(soft, hard, stacks):
    for cpus in range(1, 513):
        limits = Limits(cpus, 516, soft, hard)
        plan = plan_buffers(limits, stacks)
        assert not pages_over_the_limit(limits, plan.ring_bytes, plan.tries[0]), cpus
        assert plan.tries[0].trace_pages >= 32, cpus  # what perf itself gives a user
        assert plan.ring_bytes >= (256 << 10 if stacks else 128 << 10), cpus


def test_the_kernel_grants_the_first_try(real_perf, new_user):
    """Only the limit for each CPU matters, so this machine can stand for larger ones."""
    machines = [(8192, 4), (8192, 8), (8192, 16), (8192, 32), (8192, 128), (64, 4), (64, 128)]
    limits = [(kib << 10) * os.cpu_count() // cpus for kib, cpus in machines]
    limits = [limit for limit in limits if limit <= read_limits().hard_bytes]
    said = sh(*new_user, sys.executable, "-c", _CHECK_AT_EACH_LIMIT, *limits).stdout.splitlines()
    assert len(said) == len(Path("perf.txt").read_text().splitlines()) == len(limits)
    assert said[-1].endswith("started with 128 KiB for each CPU")


def test_a_buffer_that_the_kernel_cannot_allocate_shrinks(real_perf):
    real_perf("export MOST_TRACE_BYTES=32768")
    assert check_pt().endswith("started with 32 KiB for each CPU")


def test_a_run_starts_it_and_keeps_its_samples(real_perf, new_user, spins):
    run = ["greencc", "run", "-qo", "profile.greencc", spins, "0.05", "0"]
    sh("prlimit", "--memlock=65536", *new_user, *run)
    assert report()["sampler"] == "perf_event"
    assert warned(report(), "recorded none of the program")  # which a software event cannot
    assert len(Path("perf.txt").read_text().splitlines()) == 1


def test_doctor_says_ok_only_if_perf_starts(real_perf, new_user):
    def diagnose():
        document = json.loads(sh(*new_user, "greencc", "doctor", "--format=json").stdout)
        (row,) = (row for row in document["checks"] if row["name"] == "pt")
        return row, document["run"]["tracer"]

    row, tracer = diagnose()
    assert (row["state"], tracer) == ("ok", "pt")
    if plan_buffers(read_limits()._replace(exempt=False), stacks=True).ring_bytes < 512 << 10:
        pytest.skip("the sampler leaves some of the user's share here")
    # The sampler has taken all that the user may lock, and perf may add nothing.
    real_perf("ulimit -l 0")
    row, tracer = diagnose()
    assert (row["state"], tracer) == ("denied", "sample")
    assert "even with its smallest buffers" in row["detail"]
    assert "kernel.perf_event_mlock_kb=1540" in row["commands"][0]
    assert "swapped" in row["risk"]


def test_doctor_names_the_memory_that_another_perf_holds(shows_pt, perf, new_user):
    holder = [*new_user, perf, "record", "-qe", "dummy:u", "-m", "128", "-o", "held.data", "--"]
    doctor = ["prlimit", "--memlock=0", "greencc", "doctor", "--format=json"]
    rows = {row["name"]: row for row in json.loads(sh(*holder, *doctor).stdout)["checks"]}
    for row in (rows["perf_event"], rows["pt"]):
        assert "may lock" in row["detail"]
        assert "perf_event_mlock_kb" in row["commands"][0]
