import os
import shutil
from pathlib import Path

import pytest

from greencc.base.errors import Failed
from greencc.measure.series import Procedure, measure, run_series
from greencc.tracers.request import Request, Tracing


def shell(script, **settings):
    return Request(["sh", "-c", script], tracer=Tracing.NONE, meter="model", **settings)


def test_a_request_carries_its_folder_and_environment():
    Path("there").mkdir()
    script = Path("there/app")
    script.write_text('echo "$PWD $GREETING" > said\n')  # with no #! line
    script.chmod(0o755)
    there, here, ours = os.path.abspath("there"), os.getcwd(), dict(os.environ)
    request = Request(["./app"], folder=there, environment={"GREETING": "hello"})

    def take(trial, _):
        assert (os.getcwd(), dict(os.environ)) == (here, ours)
        assert trial.profile.folder == there

    run_series([request], Procedure(1, warmups=0), take)
    assert Path("there/said").read_text() == f"{there} hello\n"


@pytest.mark.skipif(not shutil.which("valgrind"), reason="needs valgrind")
def test_a_second_run_under_valgrind_is_in_that_folder_too():
    Path("there").mkdir()
    folder = os.path.abspath("there")
    measure([Request(["sh", "-c", "echo >> ran"], folder=folder, tracer=Tracing.VALGRIND)], 1)
    assert Path("there/ran").read_text() == "\n\n"


def test_commands_warm_up_and_then_take_turns():
    trials = []
    procedure = Procedure(4, warmups=1, prepare="printf . >> order")
    requests = [shell(f"printf {name} >> order") for name in "ab"]
    run_series(requests, procedure, lambda trial, _: trials.append(trial))
    order = Path("order").read_text()
    assert order[::2] == "." * 10
    assert order[1:4:2] == "ab"
    assert order[5::2] == "".join("ab"[trial.command] for trial in trials)
    assert {order[at : at + 8 : 2] for at in (5, 13)} <= {"abba", "baab"}
    assert [trial.number for trial in trials] == [*range(1, 9)]


def test_a_failure_is_an_error_or_else_ends_the_series():
    second_fails = shell("test ! -e ran && touch ran || exit 3")
    with pytest.raises(Failed, match=r"in the base, `sh .*` failed with status 3"):
        run_series([second_fails], Procedure(5), lambda *_: None, ["the base"])
    Path("ran").unlink()
    statuses = []

    def take(trial, _):
        statuses.append(trial.totals.exit_code)

    assert run_series([second_fails], Procedure(5, warmups=0), take, strict=False) == 3
    assert statuses == [0, 3]
