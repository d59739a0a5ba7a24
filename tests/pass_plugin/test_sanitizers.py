"""The code that greencc puts into a program is clean under ASan and UBSan, and lets users' be."""

import os
import shutil
from pathlib import Path

import pytest

from benchmarks.sanitizers import SANITIZE, plant, shared_runtime
from tests.support.commands import ROOT, build, calls, clang, function, profile, sh
from tests.support.sysfs import write_hwmon

RUNTIME = ROOT / "pass_plugin" / "runtime"
COUNT = ["--tracer", "count"]
OBJECT = ("-c", "-Qunused-arguments")
WORK = {
    "threads": 8_001_000,
    "crowd": 3_005_000,
    "churn": 21_000,
    "fork-in-thread": 4_001_000,
    "handler": 1050,
}


@pytest.fixture(autouse=True)
def no_reports(monkeypatch):
    """Reports go to files, since nobody looks at the exit status of a forked child."""
    for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS"):
        # The leak checker needs ptrace, which containers may refuse.
        monkeypatch.setenv(name, f"detect_leaks=0:log_path={Path('report').absolute()}")
    yield
    assert not take_reports()


def take_reports():
    text = ""
    for path in Path().glob("report.*"):
        text += path.read_text()
        path.unlink()
    return text


@pytest.fixture(scope="module")
def with_runtime(built):
    def link(source, output):
        """This runtime starts before the object's own, so the probes call it."""
        flags = ["-O1", "-ffreestanding", "-mgeneral-regs-only", "-DUSES_TLS", "-include", source]
        early = "__attribute__((constructor(0))) void early(void) { GREENCC_NAME(start)(); }"
        inputs = [built("lifetimes.c", *OBJECT), "-xc", "-"]
        sh(clang(), *SANITIZE, *flags, *inputs, "-o", output, input=early)
        return output

    return link


@pytest.fixture(scope="module")
def lifetimes(with_runtime, tmp_path_factory):
    return with_runtime(RUNTIME / "runtime.c", tmp_path_factory.mktemp("sanitized") / "lifetimes")


@pytest.mark.parametrize("mode", WORK)
def test_the_runtime_is_clean_alone_and_recorded(lifetimes, mode):
    sh(lifetimes, mode)
    assert calls(profile(lifetimes, mode, options=COUNT))["work"] == WORK[mode]


@pytest.mark.parametrize("folder", ["", "/absent", "./" * 1999, "x" * 10_000], ids=len)
def test_the_runtime_is_clean_with_any_folder(lifetimes, folder):
    sh(lifetimes, "fork", env=os.environ | {"GREENCC_RECORDING": folder})


@pytest.mark.parametrize(
    ("file", "sound", "faulty", "report"),
    [
        ("recorder.h", "char path[32];", "char path[8];", "stack-buffer-overflow"),
        ("core.c", "index % (group->slots ?: 1)", "index / index", "division by zero"),
    ],
)
def test_a_fault_planted_in_the_runtime_is_caught(with_runtime, file, sound, faulty, report):
    copy = shutil.copytree(RUNTIME, Path("runtime"))
    plant(RUNTIME / file, copy, sound, faulty)
    program = with_runtime(copy / "runtime.c", "./faulty")
    sh(program, env=os.environ | {"GREENCC_RECORDING": "."}, status=1)
    assert report in take_reports()


def test_the_header_is_clean_alone_and_recorded(monkeypatch):
    for device in range(40):  # more than it has room for
        write_hwmon(Path("sys"), device, "fam15h_power", power1_input=1_000_000)
    program = build("strains_the_header.c", *SANITIZE)
    command = ["env", f"GREENCC_SYSFS={Path('sys').absolute()}", program]
    assert float(sh(*command).stdout) > 0
    assert "x" * 127 in {region["name"] for region in profile(*command)["regions"]}
    monkeypatch.setenv("GREENCC_SYSFS", "x" * 10_000)
    assert sh(program).stdout == "nan\n"


def test_the_timers_are_clean(built):
    flags = ["-O1", "-shared", "-shared-libasan", "-fPIC", "-fvisibility=hidden", "-Wl,-z,now"]
    sh(clang(), *SANITIZE, *flags, *ROOT.glob("cython_core/timers/*.c"), "-o", "timers.so")
    preload = f"LD_PRELOAD=./timers.so:{shared_runtime(clang())}"
    script = f'{preload} "$0" fork-in-thread && {preload} "$0" churn && {preload} "$1"'
    programs = [built("lifetimes.c"), built("busy_everywhere.c")]
    launcher = [built("refuses_perf.c", compiler="gcc")]
    document = profile("sh", "-c", script, *programs, launcher=launcher)
    assert document["sampler"] == "timers"
    assert any(row["samples"] for row in document["functions"] if row["calls"])


def test_a_program_built_with_ubsan_is_counted():
    program = build("lifetimes.c", "-fsanitize=undefined")
    assert calls(profile(program, "threads", options=COUNT))["work"] == WORK["threads"]


@pytest.mark.parametrize("kind", ["address", "thread"])
def test_sanitized_and_counted_files_share_a_program(built, kind):
    """The sanitized file has no counters. The other's must be exact, and set off no alarm."""
    Path("main.c").write_text("int lives(int, char **);int main(int n,char **v){lives(n, v);}")
    counted = built("lifetimes.c", *OBJECT, "-Dmain=lives", "-Wno-return-type")
    sh("greencc", f"-fsanitize={kind}", "main.c", counted, "-o", "app")
    sh(clang(), f"-fsanitize={kind}", "-xc", "-", "-o", "plain", input="int main(void) {}")
    if sh("./plain", status=None).returncode:  # with wide random addresses that it may not turn off
        pytest.skip(f"-fsanitize={kind} does not run here")
    document = profile("./app", "threads")
    assert function(document, "work")["calls"] == WORK["threads"]
    assert any("main.c" in line and "-fsanitize" in line for line in document["warnings"])
