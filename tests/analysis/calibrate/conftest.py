import json

import pytest

from greencc.binary.costs import load_costs
from greencc.commands import dispatch


@pytest.fixture(autouse=True)
def _own_configuration(tmp_path, monkeypatch):
    monkeypatch.setenv("GREENCC_CONFIG", str(tmp_path / "config"))
    load_costs.cache_clear()
    yield
    load_costs.cache_clear()


@pytest.fixture
def calibrate(capsys):
    """Runs the command in this process, and gives its JSON or its error."""

    def calibrate(*options, status=0):
        arguments = ["calibrate", "--format", "json", *map(str, options)]
        returned = dispatch(arguments, ["calibrate"])
        output = capsys.readouterr()
        assert returned == status, output.err
        return output.err if status else json.loads(output.out)

    return calibrate
