import pytest

from greencc.commands import dispatch
from tests.support.commands import PROGRAMS, build, sh


@pytest.fixture
def show(capsys):
    """Runs `report` or `annotate` in this process. Gives its output, or its one line of error."""

    def run(*words, status=0):
        assert dispatch([str(word) for word in words], ["report", "annotate"]) == status
        output = capsys.readouterr()
        assert len(output.err.splitlines()) == bool(status)
        return output.err if status else output.out

    return run


@pytest.fixture(scope="session")
def recursive(tmp_path_factory):
    """A profile of calls_and_recurses.c."""
    folder = tmp_path_factory.mktemp("recursive")
    program = build("reports/calls_and_recurses.c", output=folder / "app")
    sh("greencc", "run", "-o", folder / "p.greencc", program)
    return folder / "p.greencc"


@pytest.fixture(scope="session")
def odd(tmp_path_factory):
    """A profile in which a function, a path, a line of source and an argument are hostile."""
    folder = tmp_path_factory.mktemp("odd")
    name = "=<script>'\"|\x1b[31m"
    source = folder / f"{name}\udce9.c"
    text = (PROGRAMS / "reports/odd_text.c").read_bytes()
    source.write_bytes(text.replace(b";RAW", b";\\033[31m").replace(b"RAW", b"\x1b[31m\xe9"))
    program = build(source, "-Wno-invalid-utf8", output=folder / name)
    sh("greencc", "run", "-o", "p.greencc", f"./{program.name}", "<b>\n\udcff", cwd=folder)
    return folder / "p.greencc"
