from pathlib import Path

from greencc.driver.inline_plan import Rule
from greencc.driver.toolchain import find_toolchain
from greencc.experiments.tune.inline import callgraph
from greencc.experiments.tune.inline.evolution import Effort, Knob, search
from tests.support.commands import PROGRAMS, clang, sh

GAINS = {"a": 5, "b": -4, "c": 3, "d": -1, "e": 2, "f": -6}
KNOBS = [Knob((Rule("function", name),), 10) for name in GAINS]


def loss(plans):
    return [-sum(GAINS[rule.callee] for rule in plan) for plan in plans]


def test_evolution_finds_what_no_first_guess_holds():
    scores = search(KNOBS, loss, 100, Effort())
    assert {rule.callee for rule in min(scores, key=scores.get)} == {"a", "c", "e"}


def test_the_search_keeps_to_its_seed_bounds_and_budget():
    effort = Effort(bounds=(100, 900), trials=15, workers=4, seed=3)
    scores = search(KNOBS, loss, 100, effort)
    assert len(scores) == 15
    assert all(100 <= rule.threshold <= 900 for plan in scores for rule in plan)
    assert list(search(KNOBS, loss, 100, effort)) == list(scores)
    assert len(search(KNOBS, loss, 100, Effort(seconds=0))) == 1


def test_bitcode_that_llvmlite_cannot_read_gives_the_same_graph(monkeypatch):
    sh(clang(cxx=True), "-O2", "-c", "-emit-llvm", PROGRAMS / "inline" / "recursive.cpp")
    bitcode, toolchain = Path("recursive.bc"), find_toolchain()
    graph = callgraph.read_graph(bitcode, toolchain)
    assert graph["main"].callees["_ZN4walk4treeEjj"] == 1
    assert "printf" not in graph["main"].callees

    def refuse(_):
        raise RuntimeError("Unknown attribute kind")

    monkeypatch.setattr("llvmlite.binding.parse_bitcode", refuse)
    assert callgraph.read_graph(bitcode, toolchain) == graph
