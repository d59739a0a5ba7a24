import fcntl
import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.browser import chromium
from greencc.meters.pmu import open_task_event
from greencc.tracers.perf_events import PerfEvents
from tests.support.commands import build
from tests.support.sysfs import write_zone


@pytest.fixture(autouse=True, scope="session")
def _environment(tmp_path_factory):
    """Use this install's programs, no meter of the host's, and none of the user's settings."""
    for name in [name for name in os.environ if name.startswith("GREENCC_")]:
        if name not in ("GREENCC_CLANG", "GREENCC_CACHE"):
            del os.environ[name]
    # A shell starts a background job with Ctrl-C ignored, and the programs under test inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number in (signal.SIGHUP, signal.SIGQUIT):
        signal.signal(number, signal.SIG_DFL)
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    os.environ.setdefault("GREENCC_CACHE", str(Path(__file__).parents[1] / "build" / "test-cache"))
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each command compiles greencc anew
    os.environ.pop("DEBUGINFOD_URLS", None)  # no test may reach a server but its own
    os.environ["GREENCC_CONFIG"] = str(tmp_path_factory.mktemp("empty-config"))
    os.environ["GREENCC_SYSFS"] = str(tmp_path_factory.mktemp("empty-sysfs"))


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def made_once(tmp_path_factory, worker_id):
    """Gives the folder that `make(folder)` has filled: once for each key, among all the workers."""
    ours = tmp_path_factory.getbasetemp()
    common = ours if worker_id == "master" else ours.parent

    def once(key, make):
        folder = common / f"made-{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}"
        folder.mkdir(exist_ok=True)
        with folder.with_suffix(".lock").open("a+") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not os.fstat(lock.fileno()).st_size:
                make(folder)
                lock.write("made")
        return folder

    return once


@pytest.fixture(scope="session")
def built(made_once):
    """`support.build`, once for each set of arguments."""

    def build_once(source, *flags, compiler=None):
        name = Path(source).stem

        def make(folder):
            build(source, *flags, compiler=compiler, output=folder / name)

        return made_once((source, flags, compiler), make) / name

    return build_once


@pytest.fixture(params=["perf_event", "timers"])
def sampler(request, built):
    """The name of a sampler, and the launcher that makes greencc use it."""
    if request.param == "timers":
        return "timers", [built("refuses_perf.c", compiler="gcc")]
    try:
        PerfEvents().close()
    except OSError as refusal:
        pytest.skip(f"perf_event_open is refused here: {refusal}")
    return "perf_event", []


@pytest.fixture
def rapl(built, tmp_path, monkeypatch):
    """A simulated package that idles at 12 W, ticks in real time and wraps every 20 J."""
    counter = write_zone(tmp_path / "sys", "0", "package-0", "00000000", range_uj=20_000_000)
    monkeypatch.setenv("GREENCC_SYSFS", str(tmp_path / "sys"))
    monkeypatch.setenv("SIMULATED_LOADS", str(tmp_path / "loads"))
    simulator = built("simulated_rapl.c", compiler="gcc")
    with subprocess.Popen([simulator, counter, "20000000", "12"]) as process:
        yield counter
        process.kill()


@pytest.fixture
def sysfs(tmp_path, monkeypatch):
    """An empty tree that greencc takes for /sys."""
    monkeypatch.setenv("GREENCC_SYSFS", str(tmp_path / "sys"))
    return tmp_path / "sys"


@pytest.fixture
def software_model(tmp_path):
    """A --meter for a counter model that needs no PMU: 7 W when busy, and 0.1 mJ a page fault."""
    try:
        open_task_event("task-clock").close()
    except OSError as error:
        pytest.skip(f"perf_event_open is refused here: {error}")
    weights = {"task-clock": 7, "page-faults": 100_000}
    model = {
        "format": 1,
        "name": "soft",
        "nanojoules": weights,
        "low_factor": 0.5,
        "high_factor": 2,
    }
    (tmp_path / "soft.json").write_text(json.dumps(model))
    return f"events:{tmp_path / 'soft.json'}"


@pytest.fixture(scope="module")
def browser():
    """One headless Chromium for a file's tests. `support.tab.Tab` reads and uses its page."""
    if not shutil.which("chromium"):
        pytest.skip("chromium is not installed")
    with chromium() as started:
        yield started
