import json
import shutil
from pathlib import Path

import pytest

from greencc.compdb import shell
from tests.support.commands import PROGRAMS, sh

MAKEFILE = r"""
CFLAGS = -O1 -DGREETING='"naïve\t$$ 2"'
app: main.o util.o
	$(CC) $^ -o $@
"""


@pytest.fixture(autouse=True)
def _sources(_scratch_folder):
    shutil.copytree(PROGRAMS / "driver", "folder")


def entry(command, **more):
    key = "command" if isinstance(command, str) else "arguments"
    return {"directory": "folder", "file": "util.c", key: command, **more}


def rewrite(*entries, encoding="utf-8"):
    Path("db.json").write_text(json.dumps(entries, indent=1), encoding, newline="\r\n")
    sh("greencc", "rewrite", "db.json", "-o", "chains.json")
    return json.loads(Path("chains.json").read_text())["chains"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_entries_become_four_steps_that_build(encoding):
    chains = rewrite(
        entry(r'ccache /usr/bin/gcc-12 -DGREETING="\"a \$b\"" -c main.c -o out/main.o'),
        entry(["g++", "-MD", "-c", "throws.cpp"], output="out/throws.o"),
        encoding=encoding,
    )
    for chain in chains:
        assert [step["name"] for step in chain["steps"]] == ["clang", "opt", "llc", "as"]
    assert "[2/2]" in sh("greencc", "exec", "chains.json", "-j", "2").stderr
    assert {path.name for path in Path("folder/out").iterdir()} == {
        "main.o",
        "throws.o",
        "throws.d",
    }
    sh("c++", "folder/out/main.o", "folder/out/throws.o", "-o", "app")
    assert sh("./app").stdout.startswith("a $b ")


def test_routes_and_repeats():
    chains = rewrite(
        entry("cc -c util.c"),
        entry("cc -c util.c"),
        entry("A=1 aarch64-linux-gnu-gcc -DB -c util.c -o b.o"),
        entry("cc -ffast-math -c util.c -o c.o"),
        entry("cc main.c warns.c -lm -o app"),
        entry("cc -c data.S"),
        entry("nasm -f elf64 x.asm -o x.o", output="x.o"),
    )
    assert [(chain["output"], chain["route"]) for chain in chains] == [
        ("util.o", "chain"),
        ("b.o", "chain"),
        ("c.o", "fused"),
        ("main.o", "chain"),
        ("warns.o", "chain"),
        ("data.o", "passed through"),
        ("x.o", "passed through"),
    ]
    assert "--target=aarch64-linux-gnu" in chains[1]["steps"][0]["arguments"]
    assert chains[1]["steps"][0]["environment"]["A"] == "1"


@pytest.mark.parametrize(
    ("bad", "problem"),
    [
        ("text", "expected `object`"),
        ({"file": "a.c", "command": "cc"}, "object missing required field `directory`"),
        ({"directory": ".", "file": "a.c"}, "it has neither"),
        (entry([]), "it names no program"),
        (entry(["cc", 2]), "expected `str`, got `int` at `arguments[1]`"),
        (entry(["cc", "a\0"]), "it has an empty or unusable `arguments`"),
        (entry("cc 'a.c"), "it has an unclosed quote"),
        (entry("cd x && cc a.c"), "it has the shell operator &&"),
    ],
)
def test_a_malformed_entry_is_named_by_index(bad, problem):
    Path("db.json").write_text(json.dumps([entry("cc -c util.c"), bad]))
    said = sh("greencc", "rewrite", "db.json", "-o", "chains.json", status=2).stderr
    assert f"entry 1: {problem}" in said
    assert said.count("\n") == 1
    assert not Path("chains.json").exists()


@pytest.mark.parametrize(("text", "problem"), [("[{", "line 1"), ("{}", "not an array")])
def test_what_is_not_a_database(text, problem):
    Path("db.json").write_text(text)
    assert problem in sh("greencc", "rewrite", "db.json", status=2).stderr


def test_the_input_is_never_overwritten():
    Path("db.json").write_text("[]")
    Path("link.json").symlink_to("db.json")
    sh("greencc", "rewrite", "db.json", "-o", "link.json", status=2)
    assert Path("db.json").read_text() == "[]"


def test_after_exec_make_only_links():
    Path("folder/Makefile").write_text(MAKEFILE, "utf-8")
    sh("greencc", "rewrite", "--make", "-Cfolder", "-o", "chains.json", "CC=gcc")
    assert not list(Path("folder").glob("*.o"))
    sh("greencc", "exec", "chains.json")
    assert " -c " not in sh("make", "-C", "folder").stdout
    assert sh("folder/app").stdout.startswith("naïve\t$ 2 ")
    assert b"greencc" in Path("folder/util.o").read_bytes()


def test_no_makefile():
    assert "make compiles nothing" in sh("greencc", "rewrite", "--make", status=2).stderr


@pytest.mark.parametrize(
    "text", [r"""a\ b 'c\d' "e\"f\g" ''""", r'''-DX="\"\$1 \`x\`\""  y'z'"w"''']
)
def test_commands_split_as_in_a_shell(text):
    assert shell.split(text) == sh("sh", "-c", f"printf '%s\\n' {text}").stdout.splitlines()


def test_a_makefile_is_never_overwritten(tmp_path):
    for name, arguments in (("Makefile", []), ("build.mk", ["-fbuild.mk"])):
        (tmp_path / name).write_text("all:\n\tcc -c a.c\n")
        result = sh("greencc", "rewrite", "--make", *arguments, "-o", name, status=2)
        assert "is a makefile" in result.stderr
