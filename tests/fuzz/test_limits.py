"""Input past a limit gets one line that names the limit and a remedy."""

import bz2
import gzip
import json
import lzma
import os
import subprocess
import time
from pathlib import Path

import pytest

from greencc.analysis.dataset.fit import read_costs
from greencc.base import limits
from greencc.base.documents import read_json
from greencc.base.errors import GreenccError
from greencc.driver.inline_plan import read_plan
from greencc.driver.response import expand
from greencc.meters.wattmeter import Wattmeter
from greencc.meters.wattmeter_csv import read_energy_csv
from greencc.models.calibration import calibration_path, find_calibration
from greencc.models.events import read_event_model
from greencc.models.microarchitecture import detect_cpu
from tests.fuzz.harness import greencc, saved
from tests.fuzz.trace_targets import TEXT
from tests.support.commands import ROOT, sh

LAUNCH = ["--grid", "1", "--block", "32", "--gpu", "H100", "--registers", "32"]
KERNEL = ".version 8.0\n.entry k() {{ {} }}"


def calibration(path):
    (link := calibration_path(detect_cpu())).parent.mkdir(parents=True, exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(os.path.abspath(path))
    find_calibration()


def cuda_model(path):
    greencc("cuda", "predict", saved(KERNEL.format("").encode(), "k.ptx"), *LAUNCH, "--model", path)


def with_energy(path):
    greencc("import", saved(TEXT.encode(), "trace"), "--energy", path, "-o", "p")


READERS = {
    "database": (lambda path: greencc("rewrite", path), limits.DATABASE_BYTES),
    "chains": (lambda path: greencc("exec", path), limits.CHAIN_FILE_BYTES),
    "policy": (lambda path: greencc("diff", "a", "b", "--config", path), limits.SETTINGS_BYTES),
    "plan": (read_plan, limits.SETTINGS_BYTES),
    "calibration": (calibration, limits.SETTINGS_BYTES),
    "event model": (read_event_model, limits.SETTINGS_BYTES),
    "costs": (lambda path: read_costs(Path(path)), limits.SETTINGS_BYTES),
    "cuda model": (cuda_model, limits.MODEL_BYTES),
    "ptx": (lambda path: greencc("cuda", "features", path, *LAUNCH), limits.PTX_BYTES),
    "training": (lambda path: greencc("cuda", "train", path), limits.TABLE_BYTES),
    "readings": (lambda path: greencc("calibrate", "--csv", path), limits.TABLE_BYTES),
    "energy": (with_energy, limits.TABLE_BYTES),
}


@pytest.fixture(autouse=True)
def _own_configuration(tmp_path, monkeypatch):
    monkeypatch.setenv("GREENCC_CONFIG", str(tmp_path / "config"))


def refusal(read, *arguments):
    with pytest.raises(GreenccError) as raised:
        read(*arguments)
    (line,) = str(raised.value).splitlines()
    assert raised.value.status == 2 and "; " in line and len(line) < 500
    return line


def sparse(size, name="input"):
    os.truncate(saved(b"", name), size)
    return name


@pytest.mark.parametrize("name", READERS)
def test_huge_endless_and_compressed_files(name):
    read, most_bytes = READERS[name]
    assert f"limit of {limits.size(most_bytes)}" in refusal(read, sparse(most_bytes + 1))
    assert "is a device" in refusal(read, "/dev/zero")
    assert "unpack it with gunzip" in refusal(read, str(saved(gzip.compress(b"[]"), "input")))


@pytest.mark.parametrize(("packer", "remedy"), [(gzip, "gunzip"), (lzma, "unxz"), (bz2, "bunzip2")])
def test_a_compressed_trace_is_refused(packer, remedy):
    assert remedy in refusal(greencc, "import", saved(packer.compress(TEXT.encode()), "trace"))


def piped(*command):
    writer = subprocess.Popen(command, stdout=subprocess.PIPE)
    return writer, f"/dev/fd/{writer.stdout.fileno()}"


def test_a_pipe_is_read_until_it_ends_or_passes_the_limit():
    writer, path = piped("cat", saved(b"time,watts\n0,2\n3,2\n", "log.csv"))
    with writer:
        assert read_energy_csv(path)[1].tolist() == [0, 6]
    writer, path = piped("cat", saved(TEXT.encode(), "trace"))
    with writer:
        greencc("import", path, "-o", "p")
        assert json.loads(greencc("report", "p", "--format", "json"))["trace"]["branches"]["jcc"]
    writer, path = piped("yes")
    with writer:
        assert "limit of 16 MiB" in refusal(READERS["policy"][0], path)
    writer, path = piped("cat", "/dev/zero")
    with writer:
        assert "line of the trace is over the limit of 1 MiB" in refusal(greencc, "import", path)
    os.mkfifo("pipe")
    assert "not a regular file" in refusal(Wattmeter, "pipe")


@pytest.mark.parametrize("depth", [limits.DOCUMENT_NESTING + 1, 200_000])
def test_deep_documents(depth):
    nested = "[" * depth + "]" * depth
    for name in ("database", "chains", "calibration", "event model", "costs", "cuda model"):
        assert "nests over 100" in refusal(READERS[name][0], str(saved(nested.encode(), "input")))
    for text in (f"exclude = {nested}", "a." * depth + "a = 1", f"[tests{'.a' * depth}]"):
        assert "nests over 100" in refusal(READERS["policy"][0], saved(text.encode(), "input"))


def test_a_document_may_reach_the_limits():
    text = "[" * limits.DOCUMENT_NESTING + "]" * limits.DOCUMENT_NESTING
    assert read_json(saved(text.encode(), "input"), len(text), "") == json.loads(text)


def test_response_files_that_nest_or_fan_out():
    for level in range(limits.RESPONSE_NESTING):
        Path(f"deep{level}").write_text(f"@deep{level + 1}")
    assert expand(["@deep0"]) == ["@deep100"]
    Path("deep100").touch()
    assert "nest over 100 deep" in refusal(expand, ["@deep0"])
    for level in range(60):
        Path(f"wide{level}").write_text(f"@wide{level + 1} " * 2)
    assert "limit of 10,000 files" in refusal(expand, ["@wide0"])
    assert expand(["@/dev/zero"]) == ["@/dev/zero"]


def test_the_compiler_and_rewrite_refuse_a_huge_response_file():
    word = f"@{sparse(limits.RESPONSE_BYTES + 1)}"
    (line,) = sh("greencc", word, status=1).stderr.splitlines()
    assert "limit of 64 MiB" in line
    entry = {"directory": ".", "file": "a.c", "arguments": ["cc", word]}
    assert "limit of 64 MiB" in refusal(
        greencc, "rewrite", saved(json.dumps([entry]).encode(), "db")
    )


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("plan", lambda: "greencc-inline-plan 1\nfunction " + "f" * 10**6, "100,000 characters"),
        ("energy", lambda: "time,watts\n" + "\n" * limits.TABLE_LINES, "5,000,000 lines"),
        ("energy", lambda: "time,watts" + ",x" * 1000 + "\n0,1\n", "1,000 columns"),
        ("energy", lambda: "time,watts" + ",x" * 998 + "\n0,1" * 50_001, "50,000,000 cells"),
        ("energy", lambda: "time,watts\n0,1\n1," + "9" * 10**6, "field limit"),
        ("energy", lambda: "time,watts\n0,1\n1,1e31\n", "line 3: '1e31' under 'watts' is over"),
        ("energy", lambda: "time,watts\n0,1\n5e9,1\n", "line 3: the time is over the limit"),
        ("energy", lambda: "time,watts\n0,1e13\n1,1e13\n", "limit of 1e+12 J"),
        ("ptx", lambda: KERNEL.format("mov.b32 a" + ", a" * 10**6 + ";"), "limit of 1 MiB"),
        (
            "ptx",
            lambda: KERNEL.format(f"A: T: .branchtargets A{',A' * 999}; {'brx.idx i, T;' * 1001}"),
            "1,000,000 targets",
        ),
    ],
)
def test_limits_inside_a_file(name, text, message):
    assert message in refusal(READERS[name][0], str(saved(text().encode(), "input")))


def test_a_trace_may_span_years_but_not_centuries():
    greencc("import", saved(TEXT.replace(" 8 50.", " 8 999999950.").encode(), "trace"), "-o", "p")
    assert json.loads(greencc("report", "p", "--format", "json"))["wall_seconds"] > 9e8
    trace = saved(TEXT.replace(" 8 50.004", " 8 99999999950.004").encode(), "trace")
    assert "limit of 4e+09 s" in refusal(greencc, "import", trace)


def test_only_the_end_of_a_long_wattmeter_log_is_read():
    now = int(time.time())
    with open("log.csv", "w") as log:
        log.writelines(["time,watts\n", *(f"{now - 10**7 + n},1\n" for n in range(2000))])
        log.seek(limits.TABLE_BYTES + 1)  # a hole stands for months of readings
        log.writelines(f"{now - n},42.5\n" for n in range(70_000, -1, -1))
    assert Wattmeter("log.csv").recent_watts() == pytest.approx(42.5)


def test_a_fault_at_the_end_of_a_long_log_has_its_own_line_number():
    rows = [f"{n},1,{'x' * 500}\n" for n in range(3000)]
    Path("log.csv").write_text("".join(["time,watts,note\n", *rows, "3000,many\n"]))
    assert "line 3002: 'many'" in refusal(Wattmeter, "log.csv")


def test_the_manual_states_every_limit():
    manual = (ROOT / "docs/reference/limits.md").read_text()
    for name, value in vars(limits).items():
        if name.isupper() and name not in ("MIB", "GIB") and value < 4e9 + limits.GIB:
            stated = limits.size(value) if name.endswith("_BYTES") else f"{value:,.0f}"
            assert stated in manual, name
