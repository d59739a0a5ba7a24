"""Call counts are exact, whatever the program does and however it ends."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.commands import PROGRAMS, build, calls, profile, report, sh, warned

COUNT = ["--tracer", "count"]
LIFETIMES = {
    "threads": (0, {"work": 8_001_000, "repeat": 9}),
    "churn": (0, {"work": 21_000}),
    "crowd": (0, {"work": 3_005_000}),
    "linger": (0, {"work": 1500}),
    "fork": (0, {"work": 8_001_000, "main": 1}),
    "fork-in-thread": (0, {"work": 4_001_000}),
    "vfork": (0, {"work": 2000, "main": 2}),
    "exec": (0, {"work": 2000, "main": 2}),
    "longjmp": (0, {"work": 2500, "jumper": 1000, "jump": 500}),
    "handler": (0, {"work": 1050, "on_signal": 50}),
    "fiber": (0, {"work": 1300}),
    "close-all": (0, {"work": 1200}),
    "exit": (3, {"work": 1000, "leave": 1}),
    "_exit": (4, {"work": 1000}),
    "crash": (128 + signal.SIGSEGV, {"work": 1000}),
    "overflow": (128 + signal.SIGSEGV, {"work": 1000}),
}


@pytest.mark.parametrize("mode", LIFETIMES)
def test_calls_are_exact(built, mode):
    status, expected = LIFETIMES[mode]
    document = profile(built("lifetimes.c"), mode, status=status)
    assert calls(document).items() >= expected.items()
    assert document["exit_code"] == status


@pytest.mark.parametrize(
    "flags",
    [
        "-O0",
        "-fPIC",
        "-fno-pic -no-pie",
        "-static -DSTATIC",
        "-masm=intel" if os.uname().machine == "x86_64" else "-Os",
        *(
            f"-fuse-ld={linker} -ffunction-sections -Wl,--gc-sections,--no-undefined"
            for linker in ("bfd", "gold", "lld")
        ),
    ],
)
def test_calls_are_exact_however_it_is_built(flags):
    if "gold" in flags and not shutil.which("ld.gold"):
        pytest.skip("gold is not installed")
    program = build("lifetimes.c", *flags.split())
    assert calls(profile(program, "fork-in-thread"))["work"] == 4_001_000


def test_libraries_that_come_and_go(built):
    library = build("library_with_tls.c", "-shared", "-fPIC", "-Wl,-z,defs", output="a.so")
    copy = shutil.copy(library, Path("b c.so").absolute())
    document = profile(built("lifetimes.c"), "dlopen", library, copy)
    rows = [row for row in document["functions"] if row["name"] == "library_work"]
    assert {row["object"]: row["calls"] for row in rows} == {"a.so": 6000, "b c.so": 6000}


def test_exceptions(built):
    assert (
        calls(profile(built("throws.cpp"))).items()
        >= {"thrower(int)": 1000, "passes_through(int)": 1000, "Guard::~Guard()": 1000}.items()
    )


@pytest.mark.parametrize("flags", [[], ["-static"], ["-static-pie", "-fPIC"]])
def test_resolvers_constructors_and_tail_calls(flags):
    counted = calls(profile(build("runs_early.c", *flags)))
    assert (counted["work"], counted["even"], counted["odd"]) == (3, 5_000_001, 5_000_000)
    assert counted["prefers_chosen"] == 1  # before there is a thread pointer


@pytest.mark.parametrize(
    ("number", "target"),
    [(signal.SIGINT, "group"), (signal.SIGTERM, "greencc"), (signal.SIGKILL, "program")],
)
def test_counts_survive_signals(built, number, target):
    command = ["greencc", "run", "-o", "profile.greencc", built("lifetimes.c"), "wait"]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as run:
        program = int(run.stdout.readline())
        os.kill({"group": -run.pid, "greencc": run.pid, "program": program}[target], number)
        assert run.wait(60) == 128 + number
    assert calls(report())["work"] == 1000


def test_a_child_with_no_free_descriptor_shares_and_says_so(built):
    document = profile(built("lifetimes.c"), "fork-without-descriptors")
    assert calls(document)["work"] == 1500
    assert any("shared another's" in warning for warning in document["warnings"])


def test_a_cleared_environment_is_reported(built):
    document = profile("env", "-i", built("busy_everywhere.c"))
    if document["sampler"] == "perf_event":
        assert any("recorded none" in warning for warning in document["warnings"])
    assert document["counted"]["instructions"] is None


def test_a_deep_temporary_folder_takes_the_counts(built):
    program, deep = built("lifetimes.c"), Path(*["deep" * 50] * 10).absolute()
    deep.mkdir(parents=True)
    document = profile(program, "fork", env=os.environ | {"TMPDIR": str(deep)})
    assert calls(document)["work"] == 8_001_000


def test_alone_it_writes_no_file(built):
    program = built("lifetimes.c")
    for mode in ("threads", "fork"):
        trace = sh("strace", "-f", "-e", "trace=%file", program, mode).stderr
        assert "openat" in trace
        assert "O_CREAT" not in trace
    assert not os.listdir()


@pytest.mark.parametrize("driver", ["c++", "gcc"])
def test_objects_link_with_any_driver(driver):
    sh("greencc", "-O2", "-c", PROGRAMS / "lifetimes.c")
    sh(driver, "lifetimes.o", "-o", "app")
    assert calls(profile("./app"))["work"] == 1000


@pytest.mark.parametrize("flag", ["-ffreestanding", "-fsanitize=address", "-fsanitize=dataflow"])
def test_the_reason_for_no_counters_is_shown_with_no_sample(flag):
    Path("brief.c").write_text("int main(void) { return 0; }")
    program = build(Path("brief.c").absolute(), flag)
    (warning,) = profile(program, options=["--tracer", "count"], status=None)["warnings"]
    assert "brief.c" in warning
    assert flag.partition("=")[0] in warning


def test_gigabytes_of_static_arrays_still_link():
    Path("big.c").write_text("double big[400000000]; int main(int n, char **v) { return big[n]; }")
    sh("greencc", "-O1", "big.c")
    assert calls(profile("./a.out"))["main"] == 1


def test_a_child_outlives_a_library_that_has_no_start_files():
    sh("greencc", "-O2", "-fPIC", "-c", PROGRAMS / "library_with_tls.c", "-o", "part.o")
    sh("gcc", "-shared", "-nostartfiles", "part.o", "-o", "bare.so")
    code = "import _ctypes, os; _ctypes.dlclose(_ctypes.dlopen('./bare.so'))\n"
    profile(sys.executable, "-c", code + "if os.fork(): assert not os.wait()[1]", options=COUNT)


def test_a_thread_from_before_the_constructors_is_missed_aloud():
    Path("early.c").write_text("""
        #include <pthread.h>
        extern volatile int started;
        void *worker(void *);
        __attribute__((constructor)) static void begin(void) {
          pthread_create(&(pthread_t){0}, 0, worker, 0);
          while (!started) {}
        }""")
    Path("main.c").write_text(
        "volatile int started; int main(void) {} void *worker(void *p) { for (;;) started = 1; }"
    )
    sh("gcc", "-shared", "-fPIC", "early.c", "-o", "early.so")
    sh("greencc", "main.c", "-Wl,--no-as-needed", "./early.so")
    assert warned(profile("./a.out", options=COUNT), "before its constructors")
