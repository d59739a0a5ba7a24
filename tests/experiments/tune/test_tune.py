"""The search of `greencc tune`: what it tries, rejects and says."""

import os
import random
import signal
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from greencc.base.statistics import paired
from greencc.commands import dispatch
from greencc.driver.toolchain import Toolchain
from greencc.driver.tuning import Choice
from greencc.experiments.tune.levers import allocator
from greencc.experiments.tune.race import race
from greencc.experiments.tune.recipe import Recipe
from greencc.experiments.tune.report import caveats
from greencc.experiments.tune.result import FINALIST, Variant
from greencc.experiments.tune.shape import Shape
from tests.experiments.tune.support import one_file, only, tune, tuned
from tests.support.commands import PROGRAMS, eventually, sh, snapshot

EMPTY = "int main(void) { return 0; }"
HANGS_WHEN_OPTIMISED = f'#ifdef __OPTIMIZE__\n#include "pipe"\n#endif\n{EMPTY}'


def rejections(document):
    return {one["name"]: one["rejected"] for one in document["tried"]}


def reasons(document):
    return {one["name"]: f"{one['cause']}; {one['remedy']}" for one in document["skipped"]}


def test_no_saving_is_an_answer_and_writes_no_plan():
    one_file(EMPTY)
    text = " ".join(tune(*only("lto"), "./app").split())
    assert "No detectable saving in modelled energy. No lever did better" in text
    assert "full LTO (+10.0%), ThinLTO (+10.0%)" in text
    assert not Path("greencc-tune").exists()


def test_the_verdict_has_each_step_its_price_and_a_plot():
    one_file(EMPTY)
    factors = {"PGO": 0.8, "mimalloc": 0.5}
    options = [*only("pgo", "allocator"), "--plot=plot.svg", "--train=./app >/dev/null"]
    text = " ".join(tune(*options, "./app", factors=factors).split())
    assert "+ PGO 4.00 J -60.0% -60.0% to -60.0% -20.0% ±0.0%" in text
    assert "With mimalloc and PGO, the program takes 60.0% less modelled energy" in text
    assert "The program needs libmimalloc.so" in text
    assert "PGO was trained on the same command" in text
    assert "+ PGO" in Path("plot.svg").read_text()


def test_a_library_whose_own_step_is_unconfirmed_is_named():
    allocator_step = Variant(
        "mimalloc", FINALIST, Recipe((Choice("allocator", "mimalloc", libraries=("-l",)),))
    )
    winner = Variant("ThinLTO", FINALIST, allocator_step.recipe, allocator_step)
    for after, is_named in (([9.0, 11.0, 9.9], True), ([5.0, 5.1, 4.9], False)):
        allocator_step.step = paired([10.0, 10.1, 9.9], after, 0.01)
        said = caveats(SimpleNamespace(winner=winner, held_out=True))
        assert any("--skip allocator" in sentence for sentence in said) == is_named


def test_pgo_with_thinlto_is_measured_although_the_search_passed_pgo_by():
    one_file(EMPTY)
    factors = {"PGO": 1.01, "ThinLTO": 0.5, "full LTO": 0.9}
    document = tuned(*only("pgo", "lto"), "./app", factors=factors)
    assert [(one["name"], one["role"]) for one in document["variants"][1:]] == [
        ("PGO with ThinLTO", "reference"),
        ("ThinLTO", "finalist"),
    ]
    assert document["winner"]["levers"] == {"lto": "ThinLTO"}


@pytest.mark.parametrize(
    ("body", "options", "cause"),
    [
        ('printf("%d", OPTIMISED);', [], "output differs"),
        ("return OPTIMISED;", [], "exit status differs"),
        ("return n > 1 && OPTIMISED;", ["--test=cd . && ./app x"], "the test command fails"),
        ('return OPTIMISED && mkdir(strdup("x"), 0) && mkdir("y", 0);', [], "exit status differs"),
        ('if (OPTIMISED) __asm__(".skip 9000, 0");', ["--max-growth=10%"], "over the size limit"),
    ],
)
def test_a_variant_that_differs_is_rejected(body, options, cause):
    headers = "".join(f"#include <{name}.h>\n" for name in ("stdio", "string", "sys/stat"))
    macro = "#ifdef __OPTIMIZE__\n#define OPTIMISED 1\n#else\n#define OPTIMISED 0\n#endif\n"
    one_file(f"{headers}{macro}int main(int n, char **v) {{ {body} }}", "-O0")
    document = tuned(*only("level"), *options, "./app", factors={"-O2": 0.5, "-O3": 0.5})
    assert [cause in text for text in rejections(document).values()] == [True, True]
    assert document["winner"] is None


def test_what_has_a_price_needs_its_option():
    one_file(EMPTY, "-Ofast")
    skip = [f"--skip={name}" for name in ("allocator", "huge-pages", "pgo", "lto", "inline", "plt")]
    document = tuned(*skip, "./app")
    assert not document["tried"]
    assert "floating-point results" in reasons(document)["level"]
    asked = tuned(*skip, "--native", "--no-pie", "./app", factors={"no PIE": 0.5})
    assert len(asked["tried"]) == 2
    assert "easier to exploit" in asked["caveats"][0]


def test_native_code_rounds_as_before():
    product = 'volatile double a = .1, b = 10; printf("%a", a * b - 1);'
    one_file(f"#include <stdio.h>\nint main(void) {{ {product} }}")
    (variant,) = tuned(*only("native"), "--native", "./app")["tried"]
    assert variant["rejected"] in (None, "the code is the same")


@pytest.mark.parametrize(("work", "is_tried"), [("p = 0", False), ("free(p = malloc(9))", True)])
def test_the_profile_chooses_the_levers(monkeypatch, work, is_tried):
    # One run has too few samples: 125 from perf_event, and about 31 from the timers.
    monkeypatch.setattr("greencc.experiments.tune.shape._FEWEST_SAMPLES", 150)
    monkeypatch.setattr("greencc.experiments.tune.shape._MOST_RUNS", 20)
    loop = "while (clock() < CLOCKS_PER_SEC / 8) for (int i = 0; i < 99999; i++)"
    one_file(
        f"#include <stdlib.h>\n#include <time.h>\nvoid *volatile p; int main() {{ {loop} {work}; }}"
    )
    monkeypatch.setattr(allocator, "_LEAST_SHARE", 0.3)
    monkeypatch.setattr(allocator, "_ALLOCATORS", {"none": ([], "")})
    left_out = reasons(tuned(*only("allocator", "huge-pages"), "./app", shape=None))
    assert left_out.keys() == {"none" if is_tried else "allocator", "huge-pages"}


def test_the_most_promising_lever_comes_first():
    one_file('#include <stdio.h>\nint main(void) { puts(""); }')
    for shape, first in ((Shape(allocator=0.5), "mimalloc"), (Shape(0, 0.01, 0.3), "no PLT")):
        assert tuned(*only("plt", "allocator"), "./app", shape=shape)["tried"][0]["name"] == first


def test_a_missing_tool_drops_its_lever_and_names_its_package(monkeypatch):
    one_file(EMPTY)
    tool = Toolchain.tool
    monkeypatch.setattr(Toolchain, "tool", lambda s, n: None if n == "ld.lld" else tool(s, n))
    monkeypatch.setattr(allocator, "_ALLOCATORS", {"nomalloc": (["libnomalloc.so.1"], "no-dev")})
    said = reasons(tuned(*only("lto", "allocator"), "./app"))
    assert "apt install lld-" in said["lto"]
    assert said["nomalloc"] == "it is not installed; run `sudo apt install no-dev`"


def test_a_training_that_fails_or_counts_nothing_is_named():
    one_file("#include <unistd.h>\nint main(int n, char **v) { _exit(n - 1); }")
    assert "wrote no profile" in reasons(tuned(*only("pgo"), "./app"))["pgo"]
    assert "status 1" in reasons(tuned(*only("pgo"), "--train=./app x", "./app"))["pgo"]


@pytest.mark.parametrize("library", ["", "mimalloc"])
def test_huge_pages_reach_the_heap(library, monkeypatch):
    one_file((PROGRAMS / "tune" / "heap_flags.c").read_text())
    levers = only("huge-pages", *["allocator"] * bool(library))
    document = tuned(*levers, "./app", factors={"huge pages": 0.5, library: 0.5})
    if cause := reasons(document).get("huge-pages"):
        assert "huge pages off" in cause
        pytest.skip(cause)
    monkeypatch.setenv("GREENCC_TUNE", "greencc-tune")
    sh("make", "CC=greencc")
    assert sh("./app").stderr == "huge"


def test_a_build_is_cut_short_at_the_budget():
    one_file(HANGS_WHEN_OPTIMISED, "-O0")
    os.mkfifo("pipe")
    document = tuned(*only("level"), "--budget=2", "./app")
    assert reasons(document) == {"level": "the time ran out; raise --budget"}
    assert document["verdict"].endswith("No lever was tried.")


def test_a_variant_that_hangs_is_cut_short_at_the_budget():
    one_file("int pause(void);\nint main(void) {\n#ifdef __OPTIMIZE__\npause();\n#endif\n}", "-O0")
    assert "time ran out" in reasons(tuned(*only("level"), "--budget=2", "./app"))["level"]


def test_a_link_writes_nothing_into_the_build_folder():
    outputs = "-Wl,--thinlto-cache-dir=cache -Xlinker -Map -Xlinker a.map -Wl,-z,now,-Map,b.map"
    one_file(EMPTY, f"-O2 -flto=thin -fuse-ld=lld {outputs}")
    before = snapshot(".")
    tuned(*only("level"), "./app")
    assert snapshot(".") == before


def test_one_profile_serves_builds_with_and_without_lto(monkeypatch):
    one_file((PROGRAMS / "tune" / "specialised.c").read_text())
    tuned(*only("pgo", "lto"), "./app", factors={"PGO": 0.8, "full LTO": 0.8})
    assert '"fold"' in Path("greencc-tune/plan.json").read_text()
    monkeypatch.setenv("GREENCC_TUNE", "greencc-tune")
    assert not sh("make", "CC=greencc").stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_compilers_and_leaves_nothing(number):
    one_file(HANGS_WHEN_OPTIMISED, "-O0")
    os.mkfifo("pipe")
    Path("tmp").mkdir()
    before = set(snapshot("."))
    command = ["greencc", "tune", *only("level"), "./app"]
    environment = {**os.environ, "TMPDIR": os.path.abspath("tmp")}
    with (
        subprocess.Popen(command, stderr=subprocess.PIPE, env=environment) as process,
        open("pipe", "wb", buffering=0) as pipe,  # this waits for a compiler to read it
    ):
        process.send_signal(number)
        assert b"Traceback" not in process.stderr.read()
        eventually(lambda: has_no_reader(pipe))
    assert process.returncode == 128 + number
    assert set(snapshot(".")) == before


def has_no_reader(pipe):
    try:
        return not pipe.write(b" ")
    except BrokenPipeError:
        return True


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--test", "make check"], "names no program of the build"),
        (["--train", "./other 'a b'"], "names no program of the build"),
        (["--test", "./app && false"], "fails on the baseline"),
        (["--only", "native"], "accept it with --native"),
        (["--only", "magic"], "is not one of"),
        (["--plan", "."], "holds other files"),
        (["--plan", "no/such"], "cannot write in"),
        (["--budget", "soon"], "not a number of seconds"),
    ],
)
def test_bad_input_is_an_error_before_the_search(capsys, arguments, cause):
    one_file(EMPTY)
    assert dispatch(["tune", *arguments, "./app"], ["tune"]) == 2
    assert cause in capsys.readouterr().err.splitlines()[-1]


@pytest.mark.parametrize("seed", range(5))
def test_a_race_finds_the_best_through_noise_and_outliers(seed):
    chance, runs = random.Random(seed), []
    best, *candidates = (Variant(name, FINALIST) for name in ("1", "0.96", "0.88", "1.5"))

    def run(entrants, rounds, trials):
        for index, variant in [*enumerate(entrants)] * rounds:
            joules = float(variant.name) * chance.gauss(1, 0.02) * (1 + (chance.random() < 0.04))
            trials.append(SimpleNamespace(command=index, totals=SimpleNamespace(joules=joules)))
            runs.append(variant.name)
        return True

    bench = SimpleNamespace(run=run, run_seconds=1e-9, design=SimpleNamespace(metric="joules"))
    winners = race(bench, best, candidates, 0.005, 0.01, 100)
    assert winners[0].name == "0.88"
    assert candidates[2] not in winners
    assert runs.count("1.5") <= 14
