import os
import platform
import re
import shutil
from pathlib import Path

import pytest

from greencc.base.words import quantity
from greencc.profile import model
from greencc.profile.store import read_profile, write_profile
from greencc.reports.sites import call_sites, margins
from greencc.reports.source import MOST_BYTES, SourceTree
from greencc.reports.subject import find_subject
from tests.support.commands import PROGRAMS, function, report, sh

SOURCE = PROGRAMS / "reports/calls_and_recurses.c"


def _line(text, marker):
    (line,) = (line for line in text.splitlines() if line.endswith(marker))
    return line


def _number(marker):
    return SOURCE.read_text().splitlines().index(_line(SOURCE.read_text(), marker)) + 1


def test_a_function_has_its_callers_source_and_assembly(show, recursive):
    document, text = report(recursive), show("annotate", recursive, "leaf")
    assert "modelled" in text
    assert "measured" not in text
    assert f"{quantity(function(document, 'leaf')['joules'], 'J')} (" in text
    assert ", 8 calls," in text
    assert re.search(r"Caller.*\n.* heavy .*\n.* light ", text)
    (hot,) = (
        row
        for row in document["lines"]
        if (row["file"], row["line"]) == (str(SOURCE), _number("// hot"))
    )
    assert _line(text, "// hot").lstrip().startswith(quantity(hot["joules"], "J"))
    blocks = [row for row in document["blocks"] if row["function"] == "leaf"]
    assert blocks
    assert all(f" {block['address']:x} | " in text for block in blocks)
    assert "// in libc" not in text
    assert "Address" not in show("annotate", recursive, "leaf", "--no-assembly")


def test_a_file_shows_what_each_line_called(show, recursive):
    text = show("annotate", recursive, SOURCE.name, "--context", "0")
    assert re.search(r" 200 +\d+ \| .*// in libc\n.*-> \w*memfrob", text)
    assert re.search(r" 7 +\d+ \| +leaf\(3100000\);\n.*-> leaf", text)
    assert "#include" not in text
    assert "Address" not in text
    assert "Blocks of heavy" in show("annotate", recursive, SOURCE, "--assembly")


def test_recursion_is_counted_once():
    """main calls f from line 1, which calls g from 2, which calls f from 3, and so again."""
    stack = [(0, 1), (1, 2), (2, 3), (1, 2), (2, None)]
    frames = [
        model.Frame(n, n - 1 if n else None, function, line and "a.c", line, 1, 0 if line else 5)
        for n, (function, line) in enumerate(stack)
    ]
    run = model.Run(None, frames=frames)
    called = {line: margin.called_joules for (_, line), margin in margins(run).items()}
    assert called == {1: 5, 2: 5, 3: 5}
    assert call_sites(run) == {(0, "a.c", 1, 1): 5, (1, "a.c", 2, 2): 5}


def test_margins_add_up_to_the_functions(recursive):
    (run,) = read_profile(recursive).runs
    found, document = margins(run), report(recursive)
    assert found[str(SOURCE), _number("// recurses")].count == 20
    own = sum(margin.joules for (file, _), margin in found.items() if file == str(SOURCE))
    names = ("main", "light", "heavy", "leaf")
    assert own == pytest.approx(sum(function(document, name)["joules"] for name in names))


def test_the_newest_profile_is_the_default(show, recursive):
    Path(".greencc").mkdir()
    shutil.copy(recursive, ".greencc")
    assert ", 1 call," in show("annotate", "leaf", "--per", "leaf")


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["nowhere\x1b"], "is named nowhere\\x1b"),
        (["ea"], "give more of its name"),
        ([], "Name one function or file"),
        (["leaf", "main"], "Name one function or file"),
        (["leaf", "--source-dir", "absent"], "does not exist"),
        (["leaf", "--domain", "dram"], "no dram domain"),
    ],
)
def test_bad_input_gets_one_line(show, recursive, words, said):
    assert said in show("annotate", recursive, *words, status=2)


def test_a_plain_name_finds_overloads_but_not_mentions():
    names = ["ns::fit(int)", "Line::fit() const", "void fit<int>(int)", "fit.cold"]
    names += ["refit()", "fit make<int>()", "run<ns::fit>(ns::fit)"]
    run = model.Run(None, functions=[model.Function(n, 0, name) for n, name in enumerate(names)])
    assert [found.name for found in find_subject(run, "fit")] == names[:4]


@pytest.fixture
def moved(recursive):
    """The profile as p, as if it had been built from src/app.c here."""
    profile, path = read_profile(recursive), Path("src/app.c").absolute()
    (run,) = profile.runs
    for row in (*run.functions, *run.frames, *run.sources):
        for name in ("file", "path"):
            if getattr(row, name, None) == str(SOURCE):
                setattr(row, name, str(path))
    for name in ("file", "user_file"):
        paths = run.instructions.texts(name).values
        paths[paths.index(str(SOURCE))] = str(path)
    write_profile(profile, Path("p"))
    path.parent.mkdir()
    shutil.copy(SOURCE, path)
    return path


def _pipe(path):
    path.unlink()
    os.mkfifo(path)


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (Path.unlink, "Source is missing;"),
        (lambda path: path.write_text("int shorter;\n"), "Source has changed since the run"),
        (lambda path: os.truncate(path, MOST_BYTES + 1), "over 8 MiB"),
        (_pipe, "not a regular file"),
    ],
)
def test_missing_or_changed_source_is_said_to_be_so(show, moved, damage, said):
    commands = [("annotate", "p", "leaf"), ("report", "p", "--format", "html")]
    assert not any(said in show(*command) for command in commands)
    damage(moved)
    assert all(said in show(*command) for command in commands)
    assert re.search(rf"J .* {_number('// hot')} \|", show("annotate", "p", "app.c"))


def test_source_that_was_newer_than_its_binary(moved):
    (run,) = read_profile(Path("p")).runs
    assert SourceTree(run).read(str(moved)).notice is None
    run.sources[0].changed = True
    assert "since the build" in SourceTree(run).read(str(moved)).notice


def test_a_moved_tree_is_searched_for_the_file_that_was_built(show, moved):
    Path("tree/src").mkdir(parents=True)
    Path("tree/src/app.c").write_text("int namesake;\n")
    moved.rename("tree/app.c")
    text = show("annotate", "p", "leaf", "--source-dir", "tree")
    assert "// hot" in text
    assert "Source " not in text


def test_lines_are_numbered_as_a_compiler_numbers_them():
    Path("a.c").write_bytes("\ufeffone\r\ntwo\f\u2028\n\tthree".encode())
    text = SourceTree(model.Run(None)).read(os.path.abspath("a.c"))
    assert text.lines == ["one", "two\\x0c\\u2028", "    three"]
    assert "not read at the run" in text.notice


@pytest.mark.parametrize("flags", [(), ("-fno-plt",)])
def test_a_call_through_the_plt_or_the_got_names_its_target(built, show, flags):
    if flags and platform.machine() != "x86_64":
        pytest.skip("only x86-64 names a slot in the call itself")
    program = built("reports/two_parts.c", "-pthread", *flags)
    sh("greencc", "run", "-q", "--tracer=count", "-o", "p", program)
    calls = re.findall(r"\| (?:call|bl) .*-> (\w+)$", show("annotate", "p", "main"), re.M)
    assert calls[-3:] == ["usleep", "pthread_create", "pthread_join"]
