import gzip

import pytest

from greencc.commands import dispatch
from tests.released.expected import RELEASE
from tests.support.commands import sh


@pytest.fixture
def show(capsys):
    """Runs `report` in this process. Gives its output or its error; a small part also warns."""

    def run(*words, status=0):
        assert dispatch([str(word) for word in words], ["report"]) == status
        output = capsys.readouterr()
        return output.err if status else output.out

    return run


@pytest.fixture(scope="session")
def threaded(built, made_once):
    """A profile of sorts_in_a_thread.cpp."""
    program = built("reports/sorts_in_a_thread.cpp", "-pthread")
    return made_once("threaded", lambda to: sh("greencc", "run", "-o", to / "p", program)) / "p"


@pytest.fixture
def released(tmp_path):
    """Gives the path of a profile of format 1, by its name."""

    def unpack(name):
        (tmp_path / name).write_bytes(
            gzip.decompress((RELEASE / f"{name}.greencc.gz").read_bytes())
        )
        return tmp_path / name

    return unpack
