"""The release's objects, plan and chain file still build."""

import json
import platform
import re
import sys
from pathlib import Path

import pytest

from tests.support.commands import build, calls, profile, sh
from tests.support.qemu import EMULATOR, TARGET

HOST = platform.machine()
COUNT = ["--tracer", "count"]
CALLER = """
unsigned count_steps(unsigned n);
__attribute__((noinline)) unsigned twice(unsigned n) { return count_steps(n) + count_steps(n); }
int main(void) { return twice(27) != 222; }
"""


def counted_calls(*command):
    found = calls(profile(*command, options=COUNT))
    return {name: count for name, count in found.items() if count}


@pytest.mark.parametrize("target", dict.fromkeys([HOST, "aarch64"]))
@pytest.mark.parametrize("shared", [False, True], ids=["in the program", "in a library"])
def test_an_object_links_with_new_ones_and_counts_exactly(target, shared):
    flags, launcher = ([], []) if target == HOST else ([TARGET], EMULATOR)
    released = Path(f"steps-{target}.o")
    if shared:
        sh("greencc", *flags, "-shared", released, "-o", "libsteps.so")
        released = Path("libsteps.so").absolute()
    Path("caller.c").write_text(CALLER)
    program = build(Path("caller.c").absolute(), *flags, released)
    expected = {"main": 1, "twice": 1, "count_steps": 2, "halve": 2 * 70, "triple": 2 * 41}
    assert counted_calls(*launcher, program) == expected


def test_the_plan_inlines_its_call(monkeypatch):
    source = Path("sources/mix.c").absolute()
    assert counted_calls(build(source)) == {"main": 1, "scramble": 1000}
    monkeypatch.setenv("GREENCC_INLINE", str(Path("inline.plan").absolute()))
    assert counted_calls(build(source)) == {"main": 1}


def relocate(text):
    """Point a chain file at this machine's tools, which are those that `rewrite` names now."""
    entry = {"directory": "sources", "file": "mix.c", "command": "cc -c mix.c"}
    Path("compile_commands.json").write_text(json.dumps([entry]))
    sh("greencc", "rewrite", ".", "-o", "new.json")
    new = Path("new.json").read_text()
    clang, opt, llc, assembler = (s["arguments"][0] for s in json.loads(new)["chains"][0]["steps"])
    plugin = r'(?<==)/[^"=]*/greencc-plugin\.so'
    places = {
        "/usr/src/example": str(Path("sources").absolute()),
        "/opt/greencc/.venv/bin/python": sys.executable,
        "/usr/bin/clang-19": clang,
        "/usr/lib/llvm-19/bin/opt": opt,
        "/usr/lib/llvm-19/bin/llc": llc,
        "/usr/lib/llvm-19/bin/llvm-mc": assembler,
        re.search(plugin, text)[0]: re.search(plugin, new)[0],
    }
    return re.sub("|".join(map(re.escape, places)), lambda found: places[found[0]], text)


def test_the_chain_runs_its_search_step():
    document = json.loads(relocate(Path("chains.json").read_text()))
    # It has a chain for each architecture.
    (chain,) = document["chains"] = [c for c in document["chains"] if HOST in c["output"]]
    assert chain["steps"][1]["arguments"][1:3] == ["-m", "greencc.inline.chain"]
    Path("chains.json").write_text(json.dumps(document))
    sh("greencc", "exec", "chains.json")
    assert [path.name for path in Path("sources").glob("mix-*")] == [chain["output"]]
    sh("greencc", Path("sources", chain["output"]), "-o", "mix")
    assert counted_calls("./mix") == {"main": 1}  # scramble was inlined
