import json
import re

import pytest

from tests.support.commands import PROGRAMS, build, sh

FOLDER = PROGRAMS / "advice"


@pytest.fixture(scope="session")
def scenes(made_once, built):
    """Gives the program that has a scene, which is named as `c:churn` or `cpp:vector`."""

    def make(folder):
        renamed = ["-Dtiny=in_library", "-Dlarge=large_in_library"]
        other = FOLDER / "other_file.c"
        library = build(other, "-shared", "-fPIC", *renamed, output=folder / "libother.so")
        sh("greencc", "-O0", "-c", FOLDER / "unoptimised.c", "-o", folder / "unoptimised.o")
        parts = [other, folder / "unoptimised.o", library]
        build(FOLDER / "scenes.c", *parts, "-pthread", output=folder / "scenes")

    def command(scene):
        language, _, name = scene.partition(":")
        if language == "cpp":
            return [built("advice/scenes.cpp"), name]
        return [made_once("advice/scenes.c", make) / "scenes", name]

    return command


@pytest.fixture(scope="session")
def recorded(made_once, scenes):
    """Gives a scene's profile. What `run` printed is beside it, in `summary`."""

    def record(scene):
        def make(folder):
            run = sh("greencc", "run", "-o", folder / "p.greencc", *scenes(scene), cwd=PROGRAMS)
            (folder / "summary").write_text(run.stderr)

        return made_once(("advice", scene), make) / "p.greencc"

    return record


@pytest.fixture
def advised():
    def advise(profile, *options):
        return json.loads(sh("greencc", "advise", profile, "--format", "json", *options).stdout)

    return advise


@pytest.fixture(scope="session")
def marked():
    """Gives the lines of the test programs that are marked with a kind."""

    def lines(kind):
        return {
            (str(path), number)
            for path in FOLDER.iterdir()
            for number, text in enumerate(path.read_text().splitlines(), 1)
            if re.search(f"// found: {kind}$", text)
        }

    return lines
