"""`greencc gate` on real changes, whose direction is known from the source."""

import os
import re
import shutil
from pathlib import Path

import pytest

from greencc.analysis.gate.checks import Sides, check_simulated
from greencc.analysis.gate.costs import Costs
from greencc.profile.header import Commit
from greencc.profile.store import write_profile
from tests.support.commands import sh

LIMIT = "--fail-above=2%"
needs_valgrind = pytest.mark.skipif(not shutil.which("valgrind"), reason="needs valgrind")

FORMATS = """#include <stdio.h>
__attribute__((noinline)) int format(char *b, unsigned v) {
  if (!NEW) return snprintf(b, 16, "%u", v);
  int n = 0;
  do b[n++] = '0' + v % 10; while (v /= 10);
  return n;
}
int main(void) { char b[16]; for (int i = 0; i < 400000; i++) format(b, i); }
"""
CALLS_THE_KERNEL = """#include <unistd.h>
volatile long requests;
int main(void) { for (int i = 0; i < 50000; i++) { getppid(); if (NEW) requests++; } }
"""
RESCANS = """#include <string.h>
char text[4096], *volatile p = text; volatile unsigned long sum;
int main(void) {
  memset(text, 'a', 4095);
  for (int i = 0; i < 3000000; i++) sum = sum * 3 + 1;
  for (int i = 0; i < 20000; i++) sum += strlen(p + (NEW ? 0 : 4000)); // here
}
"""
STRIDES = """volatile int cells[1 << 20], stride = NEW ? 4099 : 1;
int main(void) {
  for (unsigned i = 0; i < 1 << 20; i++) cells[i] = 1;
  for (unsigned i = 0, step = stride; i < 1 << 21; i++)
    cells[i * step % (1 << 20)]; // here
}
"""
CALLS_MORE = """volatile unsigned long sum;
static inline %s void check(int rounds) { while (rounds--) sum = sum * 3 + 1; }
int main(void) {
  for (int i = 0; i < 10000; i++) {
    check(1000);
  }
}
"""
TIMES_ITSELF = """#include <time.h>
__attribute__((noinline)) void operation(void) {
  for (volatile int i = 0; i < (NEW ? 6000 : 2000); i++) {}
}
int main(void) { while (clock() < CLOCKS_PER_SEC / 15) for (int i = 0; i < 20; i++) operation(); }
"""
BENCHMARKS = """#include <benchmark/benchmark.h>
static void spin(benchmark::State &state, long steps) {
  unsigned long s = 1;
  for (auto _ : state)
    for (long i = 0; i < steps; i++) benchmark::DoNotOptimize(s = s * 3 + (i ^ (s >> 3)));
}
static void BM_grows(benchmark::State &state) { spin(state, state.range(0) * (NEW ? 4 : 1)); }
static void BM_shrinks(benchmark::State &state) { spin(state, NEW ? 500 : 2000); }
BENCHMARK(BM_grows)->Arg(1000)->Arg(9000);
BENCHMARK(BM_shrinks);
BENCHMARK_MAIN();
"""


@pytest.fixture
def gate(greencc, monkeypatch):
    """Gates a source with NEW as 1 against NEW as 0, and gives the JSON."""

    def run(source, *options, status=0, libraries="", arguments=(), form="json", edited=None):
        name, compiler = ("a.cpp", "$CXX") if libraries else ("a.c", "$CC")
        if not Path("checkout").exists() and Path.cwd().name != "checkout":
            Path("checkout").mkdir()
            monkeypatch.chdir("checkout")
            Path(name).write_text(source)
            Path("new.h").write_text("#define NEW 0\n")
            identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
            for words in (["init"], ["add", "."], ["commit", "-m", "Begin"]):
                sh("git", *identity, *words, env=os.environ | {"GIT_CONFIG_GLOBAL": os.devnull})
            Path("new.h").write_text("#define NEW 1\n")
            Path(name).write_text(edited or source)
        build = f"--build={compiler} -O2 -include new.h {name} {libraries} -o a"
        words = ["gate", build, LIMIT, f"--format={form}", *options, "./a", *arguments]
        return greencc(*words, status=status)

    return run


def marked_line(source):
    return next(n for n, line in enumerate(source.splitlines(), 1) if line.endswith("// here"))


@needs_valgrind
def test_a_saving_that_adds_counted_code_is_called_a_saving(gate):
    text = gate(FORMATS.replace("400000", "150000"), "--repeat=2", form="text")
    assert text.startswith("Pass: a saving, energy -")
    change, before, after = re.match(r".*?(-[\d.]+)% \(([\d.]+) mJ to ([\d.]+) mJ", text).groups()
    assert float(after) / float(before) - 1 == pytest.approx(float(change) / 100, abs=0.005)
    assert float(change) < -70


@pytest.mark.parametrize("budget", [pytest.param(300, marks=needs_valgrind), 0])
def test_a_tiny_rise_beside_a_system_call_does_not_fail(gate, budget):
    (test,) = gate(CALLS_THE_KERNEL, "--repeat=2", f"--simulate-budget={budget}")["tests"]
    counts = test["checks"]["counts"]
    assert counts["after_joules"] > 1.1 * counts["before_joules"]
    assert ("simulated" in test["checks"]) == bool(budget)
    if budget:
        assert 0 < test["checks"]["simulated"]["change"] < 0.01


@needs_valgrind
@pytest.mark.parametrize("source", [RESCANS, STRIDES], ids=["libc", "cache"])
def test_a_rise_that_counts_cannot_see_fails_at_its_line(gate, greencc, source):
    decision = gate(source, "--repeat=2", "--keep=../kept", status=1)
    (test,) = decision["tests"]
    assert (decision["direction"], test["evidence"]) == ("worse", "simulated")
    assert abs(test["checks"]["counts"]["change"]) < 0.02
    assert (test["cause"]["name"], test["cause"]["line"]) == ("main", marked_line(source))
    kept = ["../kept/base.greencc", "../kept/work.greencc"]
    (again,) = greencc("diff", *kept, LIMIT, "--format=json", status=1)["tests"]
    assert again["change"] == test["change"]


@pytest.mark.parametrize("how", ["always_inline", "noinline"])
def test_a_new_call_is_blamed_for_the_old_code_that_it_runs(gate, how):
    source = CALLS_MORE % f"__attribute__(({how}))"
    edited = source.replace("  }\n", "    check(2000); // here\n  }\n")
    options = "--repeat=2", "--simulate-budget=0"
    (test,) = gate(source, *options, status=1, edited=edited)["tests"]
    cause = test["cause"]
    assert (cause["file"], cause["line"], cause["inclusive"]) == ("a.c", marked_line(edited), True)
    assert cause["after_joules"] == pytest.approx(
        test["checks"]["energy"]["after_joules"] * 2 / 3, rel=0.35
    )


@needs_valgrind
def test_a_simulation_over_budget_is_left_out_and_said(gate):
    decision = gate(STRIDES, "--repeat=1", "--simulate-budget=1")
    assert "--simulate-budget" in decision["warnings"][0]
    assert "simulated" not in decision["tests"][0]["checks"]


@pytest.mark.alone
def test_a_clear_answer_ends_the_runs_early(gate):
    (test,) = gate(FORMATS, "--repeat=40")["tests"]
    assert (test["direction"], test["evidence"]) == ("better", "energy")
    assert test["repeats"][0] <= 12
    assert "simulated" not in test["checks"]


def test_a_program_that_times_itself_is_judged_only_per_call(gate):
    assert "--per operation" in gate(TIMES_ITSELF, "--repeat=4", status=2).splitlines()[-1]
    (test,) = gate(TIMES_ITSELF, "--repeat=4", "--per=operation", status=1)["tests"]
    assert test["checks"]["counts"]["after_joules"] == pytest.approx(
        3 * test["checks"]["counts"]["before_joules"], rel=0.01
    )
    assert (test["per"], test["cause"]["name"]) == ("operation", "operation")


@pytest.mark.parametrize("repeats", [1, 3])
def test_work_that_left_a_library_does_not_fail(greencc, stored, repeats):
    before = stored("a", [1000] * repeats, own=0.35, library=0.65)
    after = stored("b", [1160] * repeats, own=0.4, library=0.5, start=100)
    assert greencc("diff", before, after, LIMIT).startswith("Unsure")


def test_counts_of_unknown_share_do_not_fail_a_far_shorter_run(greencc, stored):
    unsampled = {"tracer": "count", "sampler": None}
    before = stored("a", [100], own=0.0004, **unsampled)
    after = stored("b", [1270], own=0.0001, start=100, **unsampled)
    assert "timed runs suggest a saving, of 75" in greencc("diff", before, after, LIMIT)


@pytest.mark.parametrize(("joules", "status"), [(1.02, 2), (0.3, 0)])
def test_fewer_calls_mean_other_work_only_in_the_same_time(greencc, invented, joules, status):
    for name, calls, own in (("a", 80_000, 1.0), ("b", 800, joules)):
        profile = invented([round(1000 * own)], own=own)
        profile.runs[0].functions[0].calls = calls
        write_profile(profile, Path(name))
    assert ("--per work" in greencc("diff", "a", "b", LIMIT, status=status)) == bool(status)


def test_a_pass_by_the_floor_says_so(greencc, stored):
    Path("floor.toml").write_text('floor = "100 J"')
    sides = stored("a", [1000]), stored("b", [1200], own=1.2)
    assert "under the floor" in greencc("diff", *sides, LIMIT, "--config=floor.toml")


def test_paths_start_at_the_checkouts_top(greencc, stored):
    commit = Commit("c1", 0, top="/project")
    where = {"folder": "/project/sub", "file": "/project/sub/a.c", "commit": commit}
    sides = stored("a", [1000], **where), stored("b", [1200], own=1.2, **where)
    assert "file=sub/a.c," in greencc("diff", *sides, LIMIT, "--format=github", status=1)


def test_a_simulation_varies_as_much_as_the_counts_do(invented):
    def sides(*counts):
        return Sides(*(Costs(invented(its), lambda _: False) for its in counts), 1, None)

    timed = sides([100, 104, 102], [103, 100, 104])
    low, high = check_simulated(sides([10_000], [10_240]), timed).interval
    assert low < 0 < 0.024 < high


def test_windows_are_judged_per_unit(greencc, stored):
    before, after = stored("a", [1000], partial=True), stored("b", [2000], partial=True)
    assert "--per FUNCTION" in greencc("diff", before, after, LIMIT, status=2)
    assert "per call or entry of work" in greencc(
        "diff", before, after, LIMIT, "--per=work", status=1
    )


@pytest.mark.alone
@pytest.mark.skipif(not Path("/usr/include/benchmark").is_dir(), reason="needs Google Benchmark")
def test_each_benchmark_is_judged_per_iteration(gate):
    linked = {"libraries": "-lbenchmark -lpthread", "arguments": ["--benchmark_min_time=0.02"]}
    tests = {
        test["name"]: test for test in gate(BENCHMARKS, "--repeat=6", status=1, **linked)["tests"]
    }
    assert {name: test["direction"] for name, test in tests.items()} == {
        "BM_grows/1000": "worse",
        "BM_grows/9000": "worse",
        "BM_shrinks": "better",
    }
    assert tests["BM_grows/9000"]["change"] == pytest.approx(3, abs=1)
    small, large = (
        tests[f"BM_grows/{n}"]["checks"]["energy"]["before_joules"] for n in (1000, 9000)
    )
    assert large / small == pytest.approx(9, rel=0.3)
