"""Follows the tutorial, and holds both its printed output and the real one to the same shapes."""

import os
import re
import subprocess

from tests.docs.pages import TUTORIAL, pages
from tests.support.commands import ROOT

JOULES, SHARE = r"[\d.]+ [nµmk]?J", r"[\d.]+%"

# In the tutorial's order: the start of a command that prints something, and what it prints.
SHAPES = [
    ("CC=greencc cmake", ["C compiler identification is Clang"]),
    ("cmake --build", ["greencc: kmers: static estimate, not measured", "per loop iteration"]),
    (
        "greencc run",
        [
            rf"Program energy {JOULES}, modelled from CPU time; model range {JOULES} to {JOULES}",
            r"Energy Share ± Incl\. Calls Function Where",
            r"5,000 count_kmers count\.c:5",
        ],
    ),
    ("greencc doctor", ["powercap absent", "energy will be modelled from CPU time"]),
    ("greencc report --by cause", [rf"{JOULES} {SHARE} .*count\.c:7"]),
    ("greencc advise", [rf"count\.c:7: Rescanning in a loop, {JOULES}", "Find the length once"]),
    ("greencc annotate", ["Self Callees Count Line", r"20\.0 M 7 \| for .*strlen\(read\)"]),
    ("greencc report", []),
    ("cmake --build", [rf"kmers: {JOULES} of {JOULES} in its last run", "fewer calls of strlen"]),
    ("greencc diff", [rf"A saving, energy -{SHARE} .* Timed runs, by line", r"count\.c:7"]),
    ("greencc compare", ["Change 99% interval p", rf"B takes {SHARE} less modelled energy than A"]),
    ("greencc tune", ["Build Mean Change 99% interval", rf"baseline {JOULES}"]),
    (
        "greencc gate",
        [
            rf"Fail: energy \+{SHARE} .* past the limit of 2%",
            r"^(?:(?!Counts, by).)*Timed runs, by line.* count\.c:7",
        ],
    ),
]
QUICKER = {"--budget 60": "--only lto --repeat 4 --budget 60"}


def steps():
    """Yield each command with the output that the tutorial shows for it."""
    for fence in pages()[TUTORIAL].fences:
        for step in re.split(r"^\$ ", fence.text, flags=re.MULTILINE)[1:]:
            yield step.partition("\n")[::2]


def test_the_tutorial_works_as_it_is_printed(tmp_path):
    settings = {"HOME": str(tmp_path), "COLUMNS": "120", "GIT_CONFIG_GLOBAL": os.devnull}
    for role in ("AUTHOR", "COMMITTER"):
        settings |= {f"GIT_{role}_NAME": "Test", f"GIT_{role}_EMAIL": "test@example.invalid"}
    folder, shapes = ROOT, list(SHAPES)
    for command, shown in steps():
        for slow, quick in QUICKER.items():
            command = command.replace(slow, quick)
        done = subprocess.run(
            ["bash", "-c", command],
            cwd=folder,
            env=os.environ | settings,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        folder = tmp_path / "kmers"
        assert done.returncode == command.startswith("greencc gate"), f"$ {command}\n{done.stdout}"
        if not (shapes and command.startswith(shapes[0][0])):
            assert not shown and not done.stdout, command
            continue
        for shape in shapes.pop(0)[1]:
            for output in (done.stdout, shown):
                assert re.search(shape, " ".join(output.split())), f"$ {command}\n{output}"
    assert not shapes
    assert "count_kmers" in (folder / "energy.html").read_text()
