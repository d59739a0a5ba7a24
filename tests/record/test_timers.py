"""The timers run inside the program. Where they could harm it, they stop and say so."""

import resource

import pytest

from tests.support.commands import UNPRIVILEGED, clang, function, profile, sh


@pytest.fixture
def under_timers(built):
    def run(*command):
        """Return the codes of its warnings, and the report. It must succeed alone too."""
        sh(*command)
        document = profile(*command, launcher=[built("refuses_perf.c", compiler="gcc")])
        assert document["sampler"] == "timers"
        return {notice["code"] for notice in document["notices"]}, document

    return run


@pytest.fixture
def program(built):
    return built("hard_to_sample.c", "-Wl,-z,now", compiler="gcc")


def test_signal_stacks_and_guarded_pages_are_left_alone(under_timers, program):
    modes = ["stale-stack", "small-stack", "freed-stack", "fiber", "protected-page"]
    script = " && ".join(f"{program} {mode}" for mode in modes)
    codes, document = under_timers("sh", "-c", script)
    assert "no-safe-stack" not in codes
    assert function(document, "work")["cpu_seconds"] > document["cpu_seconds"] / 2


def test_code_that_runs_before_libc_is_ready(under_timers, built):
    library = built("resolves_early.c", "-shared", "-fPIC", "-Wl,-z,now", compiler="gcc")
    program = built("hard_to_sample.c", "-Wl,--no-as-needed", library, compiler="gcc")
    _, document = under_timers(program, "early")
    assert function(document, "work")["samples"]


def test_a_filter_that_allows_the_timers_costs_no_samples(under_timers, program):
    codes, document = under_timers(program, "mild-filter")
    assert "sandboxed" not in codes
    assert sum(row["samples"] > 0 for row in document["threads"] if row["tid"]) >= 2


@pytest.mark.parametrize(
    ("mode", "code"),
    [("harsh-filter", "sandboxed"), ("fiber-and-stale-stack", "no-safe-stack")],
)
def test_sampling_stops_where_it_would_kill(under_timers, program, mode, code):
    assert code in under_timers(program, mode)[0]


def test_locking_memory_works_within_the_same_limit(under_timers, program):
    limit = 4 << 20  # less than the timers' ring
    if 0 <= resource.getrlimit(resource.RLIMIT_MEMLOCK)[1] < limit:
        pytest.skip("too little memory may be locked here")
    codes, _ = under_timers("prlimit", f"--memlock={limit}", *UNPRIVILEGED, program, "lock")
    assert "memory-locked" in codes


def test_many_threads_leave_the_program_its_own_timers(under_timers, program):
    with open("/proc/self/status") as status:
        (queued,) = (line.split()[1] for line in status if line.startswith("SigQ"))
    limit = 2 * int(queued.partition("/")[0]) + 200
    codes, _ = under_timers("prlimit", f"--sigpending={limit}", program, "many-threads")
    assert "no-timer" in codes


@pytest.fixture
def signals(built):
    return built("uses_signals.c", "-Wl,-z,now", compiler="gcc")


def test_a_small_thread_and_the_programs_own_sigurg_are_left_alone(under_timers, signals):
    codes, _ = under_timers("sh", "-c", f"{signals} small-thread && {signals} urgent >/dev/null")
    assert "no-safe-stack" not in codes


def test_time_in_a_handler_is_its_own_or_is_warned_of(under_timers, signals):
    codes, document = under_timers(signals, "masked")
    assert function(document, "in_handler")["cpu_seconds"] > document["cpu_seconds"] / 2
    assert "ticks-blocked" not in codes
    assert "ticks-blocked" in under_timers(signals, "on-stack")[0]


def test_a_program_with_thread_sanitizer_runs_unsampled(under_timers):
    source = "#include <pthread.h>\nvoid *f(void *p) { return p; }\n"
    source += "int main(void) { pthread_t t; pthread_create(&t, 0, f, 0); pthread_join(t, 0); }"
    sh(clang(), "-fsanitize=thread", "-xc", "-", input=source)
    if sh("./a.out", status=None).returncode:
        pytest.skip("ThreadSanitizer does not run here")
    assert "thread-sanitizer" in under_timers("./a.out")[0]
