import json
import subprocess
import time
from pathlib import Path

import pytest

from tests.support.commands import eventually, is_running, sh


def chain(name, *scripts, **more):
    steps = [{"name": f"s{n}", "arguments": ["sh", "-c", text]} for n, text in enumerate(scripts)]
    return {"directory": ".", "file": f"{name}.c", "output": f"{name}.o", "steps": steps, **more}


def write(*chains, schema=1):
    Path("chains.json").write_text(json.dumps({"schema": schema, "chains": chains}))


def files():
    return sorted(path.name for path in Path().iterdir() if path.name != "chains.json")


def test_stops_at_a_failure_and_names_it():
    write(
        chain("a", "touch a.o"),
        chain("b", "touch b.bc b.o", "echo why; exit 3", "touch late", temporaries=["b.bc"]),
        chain("c", "touch c.o"),
    )
    said = sh("greencc", "exec", "chains.json", "-j1", status=1).stderr
    assert "why\n" in said
    assert "b.c (chain 1): step s1 exited with 3" in said
    assert files() == ["a.o"]


def test_chains_run_at_once():
    sh("mkfifo", "meeting")
    write(chain("a", "echo met > meeting"), chain("b", "cat meeting > b.o"))
    sh("greencc", "exec", "chains.json", "-j2", timeout=60)
    assert Path("b.o").read_text() == "met\n"


def test_chains_with_one_output_run_in_order():
    write(chain("a", "sleep 0.2; echo 1 >> a.o"), chain("a", "echo 2 >> a.o"))
    sh("greencc", "exec", "chains.json", "-j2")
    assert Path("a.o").read_text() == "1\n2\n"


def test_temporaries_can_be_kept():
    write(chain("a", "touch a.bc a.o", temporaries=["a.bc"]))
    sh("greencc", "exec", "chains.json", "--keep")
    assert files() == ["a.bc", "a.o"]


def test_an_interrupt_leaves_no_partial_object():
    write(chain("a", "touch a.bc a.o; exec sleep 600", temporaries=["a.bc"]))
    with subprocess.Popen(["greencc", "exec", "chains.json"]) as runner:
        while not Path("a.o").exists() and runner.poll() is None:
            time.sleep(0.01)
        runner.terminate()
    assert runner.returncode == 143
    assert files() == []


@pytest.mark.parametrize(
    ("steps", "schema", "status", "problem"),
    [
        ([{"arguments": ["true"]}], 2, 2, "has schema 2, not 1"),
        ([], 1, 2, "chain 0: expected `array` of length >= 1 at `steps`"),
        (
            [{"arguments": "true"}],
            1,
            2,
            "chain 0: expected `array`, got `str` at `steps[0].arguments`",
        ),
        ([{"arguments": ["no-such-tool"]}], 1, 1, "step no-such-tool could not start"),
    ],
)
def test_a_bad_edit_is_named(steps, schema, status, problem):
    write(chain("a") | {"steps": steps}, schema=schema)
    assert problem in sh("greencc", "exec", "chains.json", status=status).stderr


def test_a_kill_leaves_no_step_and_no_temporary():
    Path("kept").mkdir()
    # More than a pipe holds, so that the step goes on only once greencc is waiting for it.
    script = "touch a.bc; yes | head -c 3000000; echo $$ > pid.new; mv pid.new pid; exec sleep 600"
    write(chain("a", script, temporaries=["a.bc", "kept", "none/../kept"]))
    with subprocess.Popen(["greencc", "exec", "chains.json"]) as runner:
        eventually(Path("pid").exists)
        runner.kill()
    eventually(lambda: not is_running(int(Path("pid").read_text())) and files() == ["kept", "pid"])
