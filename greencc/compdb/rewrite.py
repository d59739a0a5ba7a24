"""Turns database entries into units, by the same plans that the compiler follows."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from greencc.compdb.chainfile import Unit
from greencc.compdb.database import Entry
from greencc.compdb.dialect import without_gcc_options, without_own_options
from greencc.driver import options
from greencc.driver.classify import Command
from greencc.driver.plan import CHAIN, PASSED, Step, make_plan, object_name
from greencc.driver.response import expand
from greencc.driver.settings import Settings
from greencc.driver.toolchain import Toolchain

_LAUNCHERS = {"env", "ccache", "sccache", "distcc", "icecc", "buildcache"}
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_COMPILER = re.compile(
    r"(?:(?P<target>\w+-[\w.-]+)-)?"
    r"(?P<name>cc|gcc|clang|greencc|(?:c|g|clang|green)\+\+)"
    r"(?:-[\d.]+)?"
)


@dataclass(frozen=True)
class Compile:
    """One source, with clang's arguments for it. Paths are relative to `directory`."""

    directory: str
    file: str
    output: str | None
    words: list[str]
    cxx: bool
    variables: dict[str, str]


def rewrite(entries: list[Entry], toolchain: Toolchain, settings: Settings) -> list[Unit]:
    """One unit for each distinct compile, in the database's order."""
    units = [unit for entry in entries for unit in _units(entry, toolchain, settings)]
    return list({_identity(unit): unit for unit in units}.values())


def _identity(unit: Unit) -> tuple[object, ...]:
    steps = [(*step.arguments, *step.environment.items()) for step in unit.steps]
    return unit.directory, unit.file, unit.output, *steps


def compiles(entry: Entry) -> list[Compile] | None:
    """What an entry compiles, or None if its program is not gcc or clang."""
    variables, (program, *words) = without_launchers(entry.arguments)
    if (compiler := as_compiler(program)) is None:
        return None
    cxx, target = compiler
    command = without_own_options(Command([*target, *expand(words, entry.directory)]), entry.file)
    if not re.search("clang|green", os.path.basename(program)):
        command = without_gcc_options(command, cxx)
    return [Compile(entry.directory, *each, cxx, variables) for each in _sources(command, entry)]


def as_compiler(program: str) -> tuple[bool, list[str]] | None:
    """Whether a compiler's name means C++, and the flags that its prefix stands for."""
    compiler = _COMPILER.fullmatch(os.path.basename(program))
    if compiler is None:
        return None
    target = [f"--target={compiler['target']}"] if compiler["target"] else []
    return compiler["name"].endswith("++"), target


def _units(entry: Entry, toolchain: Toolchain, settings: Settings) -> Iterator[Unit]:
    found = compiles(entry)
    if found is None:
        variables, arguments = without_launchers(entry.arguments)
        step = Step(os.path.basename(arguments[0]), arguments, variables)
        reason = f"{arguments[0]} is not gcc or clang"
        yield Unit(entry.directory, entry.file, entry.output, [step], [], PASSED, reason)
    for each in found or ():
        plan = make_plan(
            each.words, Command(each.words), each.cxx, toolchain, settings, each.directory
        )
        steps, temporaries, output = [plan.whole], [], each.output
        if plan.route == CHAIN and output:
            temporaries = [f"{output}.bc", f"{output}.probes.bc", f"{output}.s"]
            steps = plan.chains[0].steps([*temporaries, output])
        steps[0].environment.update(each.variables)
        yield Unit(entry.directory, each.file, output, steps, temporaries, plan.route, plan.reason)


def without_launchers(arguments: list[str]) -> tuple[dict[str, str], list[str]]:
    """The variables set in front of the compiler, and the command from the compiler on."""
    variables = {}
    for start, (word, following) in enumerate(pairwise(arguments)):
        if assignment := _ASSIGNMENT.fullmatch(word):
            variables[assignment[1]] = assignment[2]
        elif os.path.basename(word) not in _LAUNCHERS or following.startswith("-"):
            return variables, arguments[start:]
    return variables, arguments[-1:]


def _sources(command: Command, entry: Entry) -> Iterator[tuple[str, str | None, list[str]]]:
    """The source, output and arguments of each compile in a command. Linking is left out."""
    words = [word for argument in command.arguments for word in argument.words]
    sources = [source for source in command.compiled if source.name]  # clang skips an empty word
    single = command.compile_only and len(sources) == 1
    if not sources or command.with_role(options.NO_OBJECT):
        yield entry.file, command.output, words
    elif single and command.output:
        yield sources[0].name, command.output, words
    else:
        flags = command.words(options.COMPILE, options.COMMON, options.BACKEND, options.FUSED)
        for source in sources:
            output = (single and entry.output) or object_name(source)
            own = ["-o", output, "-c", *source.language_words]
            yield source.name, output, [*own, *flags, source.name]
