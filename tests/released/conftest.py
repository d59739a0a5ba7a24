import gzip
import shutil

import pytest

from greencc.commands import dispatch
from tests.released.expected import RELEASE


@pytest.fixture(autouse=True)
def _released_files(tmp_path):
    """The scratch folder holds what the release made, unpacked."""
    shutil.copytree(RELEASE, tmp_path, dirs_exist_ok=True)
    for packed in tmp_path.glob("*.gz"):
        packed.with_suffix("").write_bytes(gzip.decompress(packed.read_bytes()))


@pytest.fixture
def greencc(capsys):
    """Runs a command line in this process, and returns what it printed."""

    def run(line):
        arguments = line.split()
        status = dispatch(arguments, arguments[:1])
        output = capsys.readouterr()
        assert status == 0, output.err
        return output.out

    return run
