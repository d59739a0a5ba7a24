"""The search as a chain's opt step: the most inlining that keeps one file within a size.

Nothing can be run at that point, so the objective is the largest code.
"""

import os
import shlex
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from greencc.base.cleanup import scratch_folder
from greencc.base.errors import GreenccError
from greencc.compdb.chainfile import Unit
from greencc.driver.classify import Command
from greencc.driver.inline_plan import RULES_VARIABLE, Rule, plugin_variables
from greencc.driver.memo import digest
from greencc.driver.options import BACKEND, COMMON
from greencc.driver.plan import CHAIN, Step
from greencc.driver.plugin import ensure_plugin
from greencc.driver.toolchain import find_toolchain
from greencc.experiments.tune.inline.callgraph import CallGraph, read_graph
from greencc.experiments.tune.inline.evolution import Effort, Knob, Rules, search
from greencc.experiments.tune.tools import code_bytes, run_step

_EFFORT = Effort(seconds=60, trials=24)
_MOST_CALLEES = 64


def with_search(unit: Unit, max_bytes: int) -> Unit:
    """Make a chain's opt step the search. Clang then leaves the optimising to that step."""
    if unit.route != CHAIN or not unit.temporaries:
        return unit
    clang, opt, llc, assembler = unit.steps
    flags = Command(clang.arguments[1:]).words(COMMON, BACKEND)
    optimiser = [clang.arguments[0], *flags, f"-fpass-plugin={ensure_plugin(find_toolchain())}"]
    *finisher, source, _, output = opt.arguments
    tools = {"clang": optimiser, "opt": finisher, "llc": llc.arguments[:-3]}
    options = [
        f"--max-bytes={max_bytes}",
        *(f"--{name}={value}" for name, value in vars(_EFFORT).items() if name != "bounds"),
        *(f"--{name}={shlex.join(words)}" for name, words in tools.items()),
    ]
    unoptimised = [*clang.arguments, "-Xclang", "-disable-llvm-passes"]
    searching = [sys.executable, "-m", "greencc.inline.chain", *options, source, "-o", output]
    variables = clang.environment | opt.environment | {"GREENCC_NO_COUNTERS": "1"}
    steps = [Step(clang.name, unoptimised, clang.environment), Step(opt.name, searching, variables)]
    return replace(unit, steps=[*steps, llc, assembler])


@click.command()
@click.argument("source")
@click.option("-o", "output", required=True)
@click.option("--max-bytes", type=int, required=True)
@click.option("--seconds", type=float, required=True)
@click.option("--trials", type=click.IntRange(min=1), required=True)
@click.option("--workers", type=click.IntRange(min=1), required=True)
@click.option("--seed", type=click.IntRange(min=0), required=True)
@click.option("--clang", type=shlex.split, required=True)
@click.option("--opt", type=shlex.split, required=True)
@click.option("--llc", type=shlex.split, required=True)
def step(
    source: str,
    output: str,
    max_bytes: int,
    clang: list[str],
    opt: list[str],
    llc: list[str],
    **effort: Any,
) -> None:
    """Optimise SOURCE with the most inlining that fits, and pass it through opt."""
    try:
        with scratch_folder() as scratch:
            best = _File(source, clang, llc, scratch).largest(max_bytes, Effort(**effort))
            run_step(Step("opt", [*opt, str(best), "-o", output]), os.getcwd(), f"write {output}")
    except GreenccError as error:
        raise click.ClickException(str(error)) from error


def _smallest_callees(graph: CallGraph) -> list[Knob]:
    places: Counter[str] = Counter()
    for node in graph.values():
        places.update(node.callees)
    knobs = [Knob((Rule("function", f),), graph[f].instructions, places[f]) for f in places]
    return sorted(knobs, key=lambda knob: knob.instructions * knob.places)[:_MOST_CALLEES]


class _File:
    def __init__(self, source: str, clang: list[str], llc: list[str], scratch: Path) -> None:
        self._source, self._clang, self._llc, self._scratch = source, clang, llc, scratch

    def largest(self, max_bytes: int, effort: Effort) -> Path:
        sizes: dict[Rules, int] = {(): self._size(())}
        if sizes[()] > max_bytes:
            click.echo(f"{sizes[()]} bytes already, so nothing more is inlined", err=True)
            return self._bitcode(())

        def score(plans: list[Rules]) -> list[float]:
            with ThreadPoolExecutor(effort.workers) as pool:
                sizes.update(zip(plans, pool.map(self._size, plans), strict=True))
            return [sizes[plan] if sizes[plan] > max_bytes else -sizes[plan] for plan in plans]

        knobs = _smallest_callees(read_graph(self._bitcode(()), find_toolchain()))
        search(knobs, score, max_bytes - sizes[()], effort)
        best = max((plan for plan in sizes if sizes[plan] <= max_bytes), key=sizes.__getitem__)
        click.echo(f"{sizes[()]} bytes of code grew to {sizes[best]} of {max_bytes}", err=True)
        return self._bitcode(best)

    def _bitcode(self, rules: Rules) -> Path:
        return self._scratch / f"{digest(repr(rules))}.bc"

    def _size(self, rules: Rules) -> int:
        """Return the code size under these rules, which follow those of the chain's own plan."""
        bitcode, here = self._bitcode(rules), os.getcwd()
        texts = (os.environ.get(RULES_VARIABLE), plugin_variables(rules)[RULES_VARIABLE])
        variables = {RULES_VARIABLE: "\n".join(filter(None, texts))}
        optimise = [*self._clang, "-w", "-c", "-emit-llvm", "-x", "ir", self._source, "-o"]
        run_step(Step("clang", [*optimise, str(bitcode)], variables), here, "optimise the file")
        code = bitcode.with_suffix(".o")
        lower = [*self._llc, "-filetype=obj", str(bitcode), "-o", str(code)]
        run_step(Step("llc", lower), here, "generate the file's code")
        return code_bytes(code)
