"""Deep stacks, the kernel, waiting, and the moments that a sampler cannot see."""

import time
from collections import Counter
from pathlib import Path

import pytest

from greencc.base.errors import Denied
from greencc.profile.calls import call_tree, walk
from greencc.profile.store import read_profile
from greencc.tracers.kernel_symbols import KALLSYMS, kernel_names
from greencc.tracers.perf_events import sees_kernel
from tests.support.commands import PROGRAMS, UNPRIVILEGED, function, profile, sh

COARSE_CLOCK = 6  # CLOCK_MONOTONIC_COARSE, whose resolution is the kernel's tick


def stacks():
    """The joules of each stack in the last profile, outermost function first."""
    (run,) = read_profile(Path("profile.greencc")).runs
    joules = Counter()
    for path in walk(call_tree(run)):
        joules[tuple(run.functions[call.function].name for call in path)] += path[-1].self_joules
    return +joules


def share_under(joules, leaf, *callers):
    """The part of a leaf's energy whose stack has all these callers."""
    own = {stack: amount for stack, amount in joules.items() if leaf in stack}
    return sum(own[stack] for stack in own if set(callers) <= set(stack)) / sum(own.values())


def codes(document):
    return {notice["code"] for notice in document["notices"]}


def test_stacks_are_whole_through_large_frames_recursion_and_handlers(built, sampler):
    profile(built("deep_stacks.c", compiler="gcc"), launcher=sampler[1])
    joules = stacks()
    assert share_under(joules, "left_leaf", "right") == 0
    assert share_under(joules, "right_leaf", "left") == 0
    # The first and last moments of each phase may be cut, and more of them on a busy machine.
    assert share_under(joules, "buffered_leaf", "main", "small_frame") > 0.5
    assert share_under(joules, "left_leaf", "main", "left", "huge_frame") > 0.5
    assert share_under(joules, "right_leaf", "main", "right", "huge_frame") > 0.5
    assert share_under(joules, "recursive_leaf", "main", "ping", "pong") > 0.5
    assert share_under(joules, "handler_leaf", "main", "on_signal") > 0.9
    assert max(map(len, joules)) < 300  # and not 20,000


def test_callers_that_change_too_fast_to_read_are_not_made_up(built, sampler):
    document = profile(built("deep_stacks.c", compiler="gcc"), "flickering", launcher=sampler[1])
    joules = stacks()
    assert share_under(joules, "left_leaf", "right") == 0
    assert share_under(joules, "right_leaf", "left") == 0
    (notice,) = (notice for notice in document["notices"] if notice["code"] == "stacks-cut")
    assert "_frame" in notice["cause"]


@pytest.fixture(params=["perf_event", "timers", "both"])
def kernel_sampler(request, built):
    """A launcher, and whether it leaves perf events that see the kernel."""
    if request.param == "timers":
        return [built("refuses_perf.c", compiler="gcc")], False
    try:
        privileged = sees_kernel()
    except Denied as refusal:
        pytest.skip(str(refusal))
    if request.param == "perf_event":
        return [], privileged
    if Path("/proc/sys/kernel/perf_event_paranoid").read_text().strip() != "2" or not privileged:
        pytest.skip("dropping privileges would not leave perf events for user code alone")
    return UNPRIVILEGED, False


def test_the_kernels_time_and_each_threads_waiting(built, kernel_sampler):
    launcher, privileged = kernel_sampler
    document = profile(built("waits_and_faults.c", "-g", compiler="gcc"), launcher=launcher)
    threads = {row["tid"]: row for row in document["threads"]}
    for start, *numbers in map(str.split, document["stdout"].splitlines()):
        tid, wakeups, switches, faults = map(int, numbers)
        row = threads[tid]
        assert row["start_function"] == row["label"] == start
        # It goes on for a moment after it has printed.
        assert 0 <= row["wakeups"] - wakeups <= 3
        assert 0 <= row["context_switches"] - switches <= 10
        assert row["page_faults"] == pytest.approx(faults, rel=0.01, abs=150)
    process, *members = (row for row in document["threads"] if row["pid"])
    assert process["wakeups"] == sum(row["wakeups"] for row in members) >= 300

    source = (PROGRAMS / "waits_and_faults.c").read_text().splitlines()
    total = document["energy"]["program_joules"]
    kernel = {
        source[row["line"] - 1].partition("// ")[2]: row["kernel_joules"] / total
        for row in document["causes"]
        if row["file"].endswith("faults.c") and row["line"]
    }
    assert kernel["reads"] == pytest.approx(0.31, abs=0.1)
    assert 0.1 < kernel["faults"] < 0.4
    assert sum(row["kernel_joules"] for row in document["causes"]) == pytest.approx(
        function(document, "[kernel]")["inclusive_joules"]
    )
    named = [row for row in document["functions"] if row["object"] == "kernel"]
    listing = KALLSYMS.read_text()
    if privileged and not listing.startswith("0" * 16):
        assert sum(row["joules"] for row in named) > 0.4 * total
        assert {row["name"] for row in named} <= set(listing.split())
    else:
        assert not named
    text = sh("greencc", "report", "profile.greencc", "--by", "thread").stdout
    assert all(word in text for word in ("Wakes", "Switches", "Faults", "sleeper"))


def test_kernel_addresses_get_the_function_that_holds_them():
    listing = Path("kallsyms")
    listing.write_text(
        "ffffffff81000100 t __inner\nffffffff81000100 T plain\nffffffff81000000 T first\n"
        "ffffffff81000200 D data\nffffffffc0000000 t in_module\t[driver]\n"
    )
    base, module = 0xFFFFFFFF81000000, 0xFFFFFFFFC0000000
    addresses = [0, base, base + 0xFF, base + 0x100, base + 0x208, module + 4, module + 2**24]
    assert kernel_names(addresses, listing) == {
        base: "first",
        base + 0xFF: "first",
        base + 0x100: "plain",
        module + 4: "in_module",
    }
    listing.write_text("0000000000000000 T first\n0000000000000000 T plain\n")
    with pytest.raises(Denied, match="hides"):
        kernel_names(addresses, listing)


def share_of_first(document):
    first, second = (function(document, name)["joules"] for name in ("first", "second"))
    return first / (first + second)


def test_the_start_of_short_threads_is_not_overlooked(built, sampler):
    document = profile(built("brief_work.c"), launcher=sampler[1])
    # The timers get only 70 samples or so.
    tolerance = 0.07 if sampler[0] == "perf_event" else 0.2
    assert share_of_first(document) == pytest.approx(float(document["stdout"]), abs=tolerance)
    assert ("thread-starts-not-sampled" in codes(document)) == (sampler[0] == "perf_event")


@pytest.mark.alone
@pytest.mark.parametrize("in_step", [True, False])
def test_a_loop_in_step_with_the_tick_is_noticed_and_corrected(built, in_step):
    tick_us = round(time.clock_getres(COARSE_CLOCK) * 1e6)
    if tick_us != 4000:
        pytest.skip("the program's frames are made for a tick of 4 ms")
    frame_us = 2 * tick_us + (0 if in_step else 1530)
    launcher = [built("refuses_perf.c", compiler="gcc")]
    document = profile(built("brief_work.c"), frame_us, launcher=launcher)
    assert share_of_first(document) == pytest.approx(float(document["stdout"]), abs=0.14)
    assert ("in-step-with-tick" in codes(document)) == in_step
