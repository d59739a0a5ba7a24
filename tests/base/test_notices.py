import copy
import json

from greencc import GreenccError
from greencc.base.errors import Denied
from greencc.base.notices import Notice, distinct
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
