"""Generated code, named in perf's maps."""

import os
import time
from pathlib import Path

import pytest

from greencc.binary.jit_map import JitMap
from greencc.record import jit
from tests.support.commands import function, profile, sh, warned


@pytest.fixture
def app(built):
    return built("symbols/generates.c", "-fno-omit-frame-pointer", compiler="gcc")


def run(*command, **options):
    document = profile(*command, **options)
    for path in document["stdout"].split():
        Path(path).unlink(missing_ok=True)
    return document


def test_each_process_has_its_own_names(app, sampler):
    script = '"$0" "JS:*first a.js:1" && "$0" _Z6secondi delete'
    document = run("sh", "-c", script, app, launcher=sampler[1])
    for name in ("JS:*first a.js:1", "second(int)"):
        row = function(document, name)
        assert row["object"] == "[jit]" and row["joules"] > 0
        assert row["inclusive_joules"] >= row["joules"] * (1 - 1e-12)  # added in another order
    # The code just past the named piece is not given its name.
    rows = [row for row in document["functions"] if row["object"] == "[jit]"]
    assert sum(row["name"] == "[unknown]" and row["samples"] > 0 for row in rows) == 2
    assert not warned(document, "/tmp/perf-")


def test_a_map_in_a_containers_own_tmp(app):
    contain = ["unshare", "-rmpf", "sh", "-c"]
    if sh(*contain, "true", status=None).returncode:
        pytest.skip("namespaces are refused here")
    script = 'exec 3<"$0"; mount -t tmpfs none /tmp && cat <&3 >/tmp/a && chmod +x /tmp/a && '
    document = profile(*contain, script + "exec /tmp/a contained reuse", app)
    assert document["stdout"] == "/tmp/perf-1.map\n"
    assert function(document, "contained")["samples"] > 0
    assert warned(document, "gives several names")


@pytest.mark.parametrize(
    ("fault", "said"), [("old", "older than the process"), ("link", "not a regular"), ("", None)]
)
def test_a_map_that_may_be_anothers_is_refused(monkeypatch, fault, said):
    monkeypatch.setattr(jit, "_FOLDER", os.getcwd())
    Path("text").write_text("10 4 name\n")
    (os.symlink if fault == "link" else os.link)("text", f"perf-{os.getpid()}.map")
    os.utime("text", (0, 0 if fault == "old" else time.time()))
    (maps := jit.JitMaps()).follow(os.getpid())
    assert bool(maps.map_of(os.getpid())) == (not said)
    assert [said in notice for notice in maps.warnings] == [True] * bool(said)
    maps.close()


def test_the_forms_that_runtimes_write():
    lines = [
        "1000 10 JS:*plain one.js:1:2",
        "0x0000000000001010 0x0000000000000010 int Java.method(int, long)\r",
        "",
        "1020\t1A  tabs ",
        "1040 0 empty",
        "not an entry",
        "1000 8 later",
        "ffffffffffffffff ff last",
        "1050 1",
    ]
    read = JitMap("map", "\n".join(lines))
    names, reused = read.look_up([0xFFF, 0x1000, 0x1008, 0x101F, 0x1039, 0x103A, 0x1040, 0x1050])
    assert names == {
        0x1000: "later",
        0x1008: "JS:*plain one.js:1:2",
        0x101F: "int Java.method(int, long)",
        0x1039: "tabs",
    }
    assert (reused, read.bad_lines) == ({0x1000}, [6, 9])
