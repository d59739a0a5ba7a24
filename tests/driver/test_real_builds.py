"""The comparison of benchmarks/real_builds must notice each kind of difference."""

from pathlib import Path

import pytest

from benchmarks.real_builds.comparing import differences
from benchmarks.real_builds.observing import Observation, Step, exports
from benchmarks.real_builds.packages import PACKAGES
from tests.support.commands import clang, sh

TEST_STEPS = ("tests", "run", "run with timers")


def observation(cc, seconds):
    steps = {"configure": Step(0, "", 0), "build": Step(0, f"{cc} -c a.c", 0)}
    steps |= dict.fromkeys(TEST_STEPS, Step(0, f"Test #1: parse ... Passed  {seconds} sec", 0))
    answers = {"CMakeCache.txt": f"CC={cc}\nCXX={cc}++\nHAVE_TLS=1"}
    counted = dict.fromkeys(TEST_STEPS[1:], 100)
    return Observation((cc, f"{cc}++"), steps, answers, ["a.so: GLOBAL FUNC f"], counted)


@pytest.mark.parametrize(
    ("aspect", "change"),
    [
        (None, lambda seen: None),
        ("configure", lambda seen: seen.answers.update({"CMakeCache.txt": "HAVE_TLS="})),
        ("build", lambda seen: seen.steps.update(build=Step(2, "", 0))),
        ("build", lambda seen: seen.steps.update(build=Step(0, "ld: warning: odd", 0))),
        ("exports", lambda seen: seen.exports.append("a.so: GLOBAL FUNC g")),
        ("tests", lambda seen: seen.steps.update(tests=Step(0, "Test #1: parse ... Skipped", 0))),
        ("run", lambda seen: seen.steps.update(run=Step(159, seen.steps["run"].output, 0))),
        ("run with timers", lambda seen: seen.counted_instructions.pop("run with timers")),
    ],
)
def test_a_change_shows_in_its_own_aspect_alone(aspect, change):
    ours = observation("/bin/ours", 0.25)
    change(ours)
    found = differences(PACKAGES["cjson"], observation("/bin/clang", 11.5), ours)
    assert [name for name, lines in found.items() if lines] == ([aspect] if aspect else [])


def test_exports_are_the_definitions_that_nm_lists_as_global():
    Path("a.c").write_text(
        "int puts(const char *); static int own; __thread int per_thread;\n"
        '__attribute__((visibility("hidden"))) int hidden;\n'
        '__attribute__((weak)) int shown(void) { return puts("") + own++; }\n'
    )
    Path("versions").write_text("V1 { global: shown; local: *; };")
    sh(clang(), "-fPIC", "-c", "a.c")
    sh(clang(), "-shared", "a.o", "-Wl,--version-script=versions", "-o", "liba.so")
    sh("ar", "rc", "liba.a", "a.o")
    assert exports(Path()) == [
        "liba.a: GLOBAL OBJECT hidden",
        "liba.a: GLOBAL TLS per_thread",
        "liba.a: WEAK FUNC shown",
        "liba.a: exists",
        "liba.so: GLOBAL OBJECT V1",
        "liba.so: WEAK FUNC shown@@V1",
        "liba.so: exists",
        "liba.so: needs [libc.so.6]",
    ]
