import pytest

from greencc import tracers
from greencc.base.errors import Absent
from greencc.measure.series import measure_once
from greencc.tracers.request import Request, Tracing

GREETER = """
from pathlib import Path
from greencc.base.errors import Absent
from greencc.base.notices import Notice
from greencc.tracers.tracer import Tracer

class Greeter(Tracer):
    def prepare(self, environment):
        environment["GREETING"] = "Hello"

    def finish(self, evidence):
        evidence.warnings.append(Notice("greeted", Path("said").read_text()))

def choose(request):
    if request.no_aslr:
        raise Absent("no greeting here", "ask elsewhere")
    return lambda supplies: Greeter()
"""


def test_a_new_tracer_is_one_file_that_a_row_names(monkeypatch, tmp_path):
    (tmp_path / "greeter.py").write_text(GREETER)
    monkeypatch.setattr(tracers, "__path__", [*tracers.__path__, str(tmp_path)])
    monkeypatch.setattr(Tracing.NONE, "modules", ("greeter", *Tracing.NONE.modules))
    command = ["sh", "-c", "printf $GREETING > said"]
    assert measure_once(Request(tracer=Tracing.NONE), command).warnings == ["Hello."]

    (tmp_path / "said").unlink()
    with pytest.raises(Absent, match="no greeting here; ask elsewhere"):
        measure_once(Request(tracer=Tracing.NONE, no_aslr=True), command)
    assert not (tmp_path / "said").exists()
