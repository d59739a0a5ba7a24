import json
from pathlib import Path

import pytest

from greencc.commands import dispatch

HEADER = ".version 8.0\n.target sm_60\n.address_size 64\n"


class Cuda:
    """`greencc cuda`, in this process."""

    def __init__(self, capsys):
        self._capsys = capsys

    def __call__(self, *arguments, status=0):
        ended = dispatch(["cuda", *map(str, arguments)], ["cuda"])
        output = self._capsys.readouterr()
        assert ended == status, output.err
        return output

    def json(self, *arguments):
        return json.loads(self(*arguments, "--format", "json").out)

    def error(self, *arguments):
        (line,) = self(*arguments, status=2).err.splitlines()
        return line

    @staticmethod
    def launch(*options, grid=100, block=256, gpu="H100", registers=32):
        known = ("--registers", registers) if registers else ()
        return "--grid", grid, "--block", block, "--gpu", gpu, *known, *options

    @staticmethod
    def ptx(body, before=""):
        """A file whose one kernel's body starts at line 5, but for what goes `before` it."""
        Path("k.ptx").write_text(f"{HEADER}{before}.entry k() {{\n{body}\n}}\n")
        return "k.ptx"


@pytest.fixture(autouse=True)
def config(tmp_path, monkeypatch):
    monkeypatch.setenv("GREENCC_CONFIG", str(tmp_path / "config"))
    (folder := tmp_path / "config" / "cuda").mkdir(parents=True)
    return folder


@pytest.fixture
def cuda(capsys):
    return Cuda(capsys)
