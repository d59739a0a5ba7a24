"""Plain clang as the oracle: run one command both ways, in twin folders, and compare."""

import os
import re
import shlex
import shutil
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from greencc.driver.toolchain import find_toolchain
from tests.support.commands import PROGRAMS, sh

TRACE_LINE = re.compile(r"^greencc: (chain|fused|passed through|step \w+): .*\n", re.MULTILINE)
# A temporary's name, and the offset in a linker's message, which probes move.
VARYING = re.compile(r"-[0-9a-f]{6,}(?=\.o)|(?<=\(\.text)\+0x[0-9a-f]+")


class Outcome:
    """What a command did in a fresh copy of the test programs."""

    def __init__(self, compiler, words, files, variables, stdin):
        # Both runs use one path, since it appears in depfiles and diagnostics.
        work, scratch = Path("work").absolute(), Path("scratch").absolute()
        for folder in (work, scratch):
            shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(PROGRAMS / "driver", work)
        scratch.mkdir()
        for name, content in files.items():
            (work / name).parent.mkdir(exist_ok=True)
            (work / name).write_bytes(content.encode())
        environment = {**os.environ, "TMPDIR": str(scratch), "GREENCC_VERBOSE": "1", **variables}
        done = sh(*compiler, *words, status=None, cwd=work, env=environment, input=stdin)
        routes = [name for name in TRACE_LINE.findall(done.stderr) if not name.startswith("step")]
        self.route = routes[-1] if routes else None
        self.trace = done.stderr
        self.objects = {path.name: _sections(path) for path in work.rglob("*.o") if _is_elf(path)}
        self.visible = {
            "status": done.returncode,
            "stdout": done.stdout,
            "stderr": VARYING.sub("", TRACE_LINE.sub("", done.stderr)),
            "files": sorted(str(path.relative_to(work)) for path in work.rglob("*")),
            "depfiles": {path.name: path.read_text() for path in work.rglob("*.d")},
            "temporaries": list(scratch.iterdir()),
            "behaviour": sh(work / "app", cwd=work).stdout if (work / "app").exists() else None,
        }
        built = [*work.rglob("*.o"), *work.glob("app"), *work.glob("*.so")]
        self.marked = [b"greencc" in _section_names(path) for path in built if _is_elf(path)]


def _is_elf(path):
    return path.read_bytes().startswith(b"\x7fELF")


def _section_names(path):
    with path.open("rb") as file:
        return " ".join(section.name for section in ELFFile(file).iter_sections()).encode()


def _sections(path):
    """Code and data, which is all that a program loads."""
    with path.open("rb") as file:
        loaded = [s for s in ELFFile(file).iter_sections() if s["sh_flags"] & 2 and s["sh_size"]]
        return sorted((section.name, section.data()) for section in loaded)


@pytest.fixture(scope="session")
def toolchain():
    return find_toolchain()


@pytest.fixture
def like_clang(toolchain):
    """Asserts that greencc did what clang does, by `route`. Returns both outcomes."""

    def check(command, route, files=None, stdin="", **variables):
        program, *words = shlex.split(command) if isinstance(command, str) else command
        theirs = Outcome(toolchain.driver(program == "green++"), words, files or {}, {}, stdin)
        ours = Outcome([program], words, files or {}, variables, stdin)
        assert ours.visible == theirs.visible
        assert ours.route == route, ours.trace
        return ours, theirs

    return check
