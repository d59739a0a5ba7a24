"""A program that confines itself lives, and loses counts only where it is told so."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.support.commands import UNPRIVILEGED, calls, clang, function, profile, sh, warned

COUNT = ["--tracer", "count"]


@pytest.fixture(scope="module")
def library(built):
    return built("library_with_tls.c", "-shared", "-fPIC")


@pytest.fixture(params=["greencc", "clang"])
def confined(request, built, library):
    """greencc sees the sandbox coming only in code that it compiled."""
    compiler = clang() if request.param == "clang" else None
    return built("confined.c", "-pthread", library, compiler=compiler)


def counted(program, *arguments):
    if sh(program, *arguments, status=None).returncode == 77:
        pytest.skip(f"{arguments[0]} is refused here")
    sh(program, *arguments)
    return profile(program, *arguments, options=COUNT)


@pytest.mark.parametrize(
    ("how", "what", "expected"),
    [("strict", "call", 1000), ("raw", "threads", 9000), ("prctl", "fork", 2000)],
)
def test_calls_in_a_sandbox_are_exact(confined, how, what, expected):
    assert calls(counted(confined, how, what))["library_work"] == expected


def test_more_threads_than_slots_in_a_sandbox_share_and_say_so(confined):
    document = counted(confined, "raw", "crowd")
    assert warned(document, "seccomp sandbox")
    assert function(document, "library_repeat")["inexact"] == "shared"


def test_using_prctl_for_something_else_costs_no_counts(built, library):
    document = counted(built("confined.c", "-pthread", library), "free", "crowd")
    assert calls(document)["library_work"] == 301_000
    assert not document["warnings"]


@pytest.mark.parametrize("what", ["exec", "load"])
def test_code_that_is_loaded_in_a_sandbox_is_missed_aloud(confined, library, what):
    other = shutil.copy(library, Path("other.so").absolute())
    assert warned(counted(confined, "wide", what, other), "loaded inside a seccomp sandbox")


def test_a_library_first_called_as_another_user_is_counted(confined):
    assert calls(counted(confined, "nobody", "threads"))["library_work"] == 9000


def test_a_library_loaded_as_another_user_is_missed_aloud(built, library):
    Path().chmod(0o755)
    shutil.copy(library, "other.so")
    document = counted(built("confined.c", "-pthread", library), "nobody", "load", "./other.so")
    assert warned(document, "loaded after")


def test_many_libraries_fit_the_usual_limit_on_locked_memory(built, library):
    copies = [shutil.copy(library, f"./{number}.so") for number in range(30)]
    limited = [*UNPRIVILEGED, "prlimit", f"--memlock={8 << 20}"]
    if sh(*limited, "true", status=None).returncode:
        pytest.skip("the limit cannot be raised to 8 MiB")
    program = built("confined.c", "-pthread", library)
    command = [*limited, "env", f"LD_PRELOAD={' '.join(copies)}", program, "locked", "call"]
    sh(*command)
    assert calls(profile(*command, options=COUNT))["main"] == 1


def test_libraries_times_threads_make_few_mappings(library):
    code = f"""
import ctypes, shutil, threading
libraries = [ctypes.CDLL(shutil.copy({str(library)!r}, f"./{{n}}.so")) for n in range(20)]
all_there = threading.Barrier(201)
def work():
    for library in libraries:
        library.library_repeat(ctypes.c_long(1))
    all_there.wait()
threading.stack_size(1 << 18)
for _ in range(200):
    threading.Thread(target=work).start()
all_there.wait()
print(open("/proc/self/maps").read().count("/slots/"))
"""
    document = profile(os.path.realpath(sys.executable), "-c", code, options=COUNT)
    assert 20 <= int(document["stdout"]) < 20 * 200 / 10
    assert sum(f["calls"] for f in document["functions"] if f["name"] == "library_work") == 4000


def test_alone_it_makes_no_call_once_it_has_started(built, library):
    trace = sh("strace", built("confined.c", "-pthread", library), "free", "call").stderr
    made = [line.partition("(")[0] for line in trace[trace.index("prctl(PR_") :].splitlines()]
    assert made == ["prctl", "exit", "+++ exited with 0 +++"]
