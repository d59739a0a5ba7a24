import copy
import json
import pickle
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from greencc import GreenccError
from greencc.base.errors import Denied
from greencc.base.notices import Notice, distinct
from greencc.measure.series import measure_once
from greencc.profile.store import read_profile, write_profile
from greencc.record import choosing
from greencc.tracers.request import Request
from greencc.tracers.tracer import Tracer
from tests.support.commands import profile


def test_the_public_error_is_made_as_it_was_released():
    error = GreenccError("it broke; mend it", 3)
    assert (str(error), error.status) == ("it broke; mend it", 3)
    assert GreenccError(message="it broke").status == 2


def test_an_error_keeps_its_parts_whatever_they_hold():
    error = Denied("cannot read a; b.txt", "ask root")
    assert (error.code, error.cause, error.remedy) == ("denied", "cannot read a; b.txt", "ask root")
    notice = Notice.because("modelled", "Energy is modelled", error)
    assert notice == "Energy is modelled because cannot read a; b.txt; ask root."
    assert vars(copy.deepcopy(notice)) == vars(notice)
    assert json.loads(json.dumps(notice)) == notice


def test_one_trouble_is_said_once_and_each_file_is_named():
    busy = [Notice("busy", f"Others took {share}%") for share in (9, 12)]
    stripped = [Notice("stripped", f"{name} is stripped", subject=name) for name in ("a1", "a2")]
    assert distinct([*busy, *stripped, *stripped]) == [busy[-1], *stripped]


def test_a_profile_stores_the_parts():
    document = profile("true")
    (notice,) = (notice for notice in document["notices"] if notice["code"] == "no-counts")
    assert "CC=greencc" in notice["remedy"]
    assert f"{notice['cause']}. {notice['remedy']}." in document["warnings"]


def test_errors_and_notices_survive_pickling():
    error = Denied("cannot read a", "ask root", 3).within("in b, ")
    for original in (error, Notice("busy", "Others ran", "Stop them", "host")):
        restored = pickle.loads(pickle.dumps(original))
        assert (type(restored), str(restored)) == (type(original), str(original))
        assert vars(restored) == vars(original)


def test_the_warning_of_no_trace_is_worded_as_it_was_released():
    notice = Notice.because(
        choosing.NOT_TRACED, Tracer.without_it, Denied("perf is refused", "ask root")
    )
    assert notice == "Libraries are sampled and not traced, because perf is refused; ask root."


def test_a_refusal_to_model_keeps_cause_and_remedy_apart(monkeypatch):
    notice = Notice.because("modelled", "Energy is modelled", Denied("RAPL is private", "ask root"))
    monkeypatch.setattr(choosing, "choose_meter", lambda _, warnings: warnings.append(notice))
    with pytest.raises(GreenccError) as refusal:
        choosing.choose(Request(require_measured=True))
    assert refusal.value.cause == "--require-measured: Energy is modelled because RAPL is private"
    assert refusal.value.remedy == "ask root; `greencc doctor` says how to enable one"


def test_a_stored_notice_may_gain_parts():
    recorded, path = measure_once(Request(), ["true"]), Path("later.greencc")
    write_profile(recorded, path)
    later = [vars(notice) | {"level": 2} for notice in recorded.warnings]
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE header SET value = ? WHERE key = 'notices'", [json.dumps(later)])
    assert later
    assert read_profile(path).warnings == recorded.warnings
