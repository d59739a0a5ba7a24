"""What a build reads: arguments, response files, shell words, databases, chains and plans."""

import json
import os
import re
import subprocess
from pathlib import Path

from greencc.analysis.gate.policy import read_policy
from greencc.base.errors import GreenccError
from greencc.compdb import shell
from greencc.compdb.chainfile import read_chains
from greencc.driver import classify, options
from greencc.driver.inline_plan import plugin_variables, read_plan, render_plan
from greencc.driver.response import expand
from tests.fuzz import mutations
from tests.fuzz.harness import greencc, saved, target
from tests.support.commands import clang


def _clang_says(*words):
    result = subprocess.run([clang(), *words], stdin=subprocess.DEVNULL, capture_output=True)
    return result.returncode, result.stdout + result.stderr


def _response_files():
    saved(b"", "a.c")
    saved(b"-DINNER='a b' @sub/deep", "inner")
    saved("-DWIDE=é".encode("utf-16"), "sub/deep")
    return [
        b"""a.c -DA="x y" '-DB=p"q' -DC=r\\ s\r\n@inner -D "" -DD=\\\\""",
        b'\xef\xbb\xbf@inner @inner\t\'a\'.c "-DE=\\"" @missing',
        "a.c -DF=\U0001f600".encode("utf-16"),
    ]


@target(_response_files, mutations.text, 25)
def response_file(data):
    """Clang does the same with the file as with our words for it."""
    saved(data, "outer")
    words = expand(["@outer"])
    if max(map(len, words), default=0) < 10_000 > len(words):
        assert _clang_says("-###", "-E", *words) == _clang_says("-###", "-E", "@outer")


_INPUTS = ["a.c", "b.cpp", "c.o", "d.s", "e.i", "f.h", "g"]
_WORDS = [
    *(word.rstrip("_:*") for row in options.ROWS.values() for word in row.split()),
    *[*_INPUTS, "-x", "c", "c++", "none", "-xc", "-o", "--", ""] * 10,
]


def _command_lines():
    for name in _INPUTS:
        saved(b"", name)
    return [b"-c\na.c\n-o\nc.o\n-I\ng", b"-O2\nb.cpp\n-x\nc\ng\n-x\nnone\nc.o\n-MF\na.c\n-MD"]


def _other_word(data, random):
    words = data.split(b"\n")
    at = random.randint(0, len(words))
    words[at : at + random.randint(0, 1)] = [random.choice(_WORDS).encode()]
    return b"\n".join(words)


@target(_command_lines, _other_word, 50)
def arguments(data):
    """Where every option is one that the chain takes, clang finds the same sources."""
    words = os.fsdecode(data.replace(b"\0", b"")).split("\n")
    command = classify.Command(words)
    assert [word for argument in command.arguments for word in argument.words] == words
    others = (classify.FOREIGN, classify.OTHER_SOURCE, options.FUSED, options.NO_OBJECT)
    if not command.with_role(*others):
        status, said = _clang_says("-ccc-print-phases", *words)
        sources = re.findall(rb'input, "(.*)", (?:c|c\+\+|(?:c\+\+-)?cpp-output)\n', said)
        ours = [os.fsencode(source.name) for source in command.with_role(classify.SOURCE)]
        assert status or ours == sources


# With no program, operator or expansion among these, the shell can only split.
_SHELL_PIECES = ["q", "é", " ", "\t", "\\", "'", '"', "$,", "\\\n", "=", "\xa0"]


@target(
    lambda: [bytes([0, 2, 6, 4, 7, 6, 5, 4, 5, 3, 4, 2, 1, 8, 9, 10] * 2)], mutations.binary, 150
)
def shell_words(data):
    line = "".join(_SHELL_PIECES[byte % len(_SHELL_PIECES)] for byte in data[:200])
    line = line.replace("\\\\\n", "\\\\") + " q"
    script = f"printf '%s\\0' {line}"
    result = subprocess.run(["/bin/sh", "-c", script], capture_output=True, env={"PATH": "/none"})
    try:
        words = shell.split(line)
    except ValueError as error:
        assert result.returncode
        raise GreenccError(str(error)) from error
    assert words == result.stdout.decode().split("\0")[:-1]


def _databases():
    saved(b"-DA=1 -Iinclude", "flags")
    command = """CCACHE_DIR=x ccache cc -DS="\\"a b\\"" @flags -MD -c a.c -o a.o"""
    words = ["g++", "-x", "c++", "b.cc", "c.cc", "-c"]
    entries = [
        {"directory": ".", "file": "a.c", "command": command},
        {"directory": ".", "file": "b.cc", "arguments": words, "output": "b.o"},
        {"directory": "/", "file": "d.f", "command": "gfortran -c d.f"},
    ]
    return [json.dumps(entries).encode()]


@target(_databases, mutations.document, 200)
def compile_database(data):
    """Whatever `rewrite` writes, `exec` can read."""
    greencc("rewrite", saved(data, "compile_commands.json"), "-o", "chains.json")
    try:
        read_chains(Path("chains.json"))
    except GreenccError as error:
        raise AssertionError(error) from error


def _chain_files():
    compile_database(_databases()[0])
    return [Path("chains.json").read_bytes()]


@target(_chain_files, mutations.document, 300)
def chain_file(data):
    """Nothing is run, but all that is read could be given to a process."""
    for job in read_chains(saved(data, "chains.json")):
        words = [job.directory, job.file, job.output or "", *job.temporaries]
        for step in job.steps:
            words += [*step.arguments, *step.environment, *step.environment.values()]
        assert b"\0" not in os.fsencode("".join(words))


_PLAN = b"""greencc-inline-plan 1
# a comment
function 'ns::f(int)' from=main file=src/a.c threshold=500 cost=-5
match "hot_*" cost=0
marked
all threshold=25
"""


@target(lambda: [_PLAN], mutations.text, 500)
def inline_plan(data):
    """A plan that is written out again has the same rules."""
    rules = read_plan(str(saved(data, "plan")))
    assert all("\0" not in value for value in plugin_variables(rules).values())
    assert read_plan(str(saved(render_plan(rules).encode(), "again"))) == rules


_POLICY = b"""fail_above = "2.5%"
floor = "1.5 mJ"
exclude = ["third_party", "gen/*.[ch]"]
[tests]
Suite.Case = "10%"
"slow*" = "off"
quick = 0
"""


@target(lambda: [_POLICY], mutations.text, 500)
def gate_policy(data):
    policy = read_policy(saved(data, "gate.toml"))
    assert (policy.limit_of("slow one") or 0) >= 0 <= policy.floor_joules
    assert policy.excludes("/src/gen/a.c") in (True, False)
