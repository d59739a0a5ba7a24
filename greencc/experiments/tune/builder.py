"""Builds variants of a program in a scratch folder. It only reads the user's build."""

import copy
import math
import os
import re
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from greencc.base.errors import GreenccError
from greencc.driver.classify import Command
from greencc.driver.inline_plan import Rule
from greencc.driver.memo import digest
from greencc.driver.plan import Step, make_plan
from greencc.driver.settings import Settings
from greencc.driver.toolchain import Toolchain
from greencc.driver.tuning import Tuning
from greencc.experiments.tune.links import Link, real_path
from greencc.experiments.tune.project import BuildFolder, Project, source_path
from greencc.experiments.tune.recipe import Recipe
from greencc.experiments.tune.tools import OutOfTime, Steps, code_bytes

_T = TypeVar("_T")
_SONAME = re.compile(r"-(?:soname|h)(?:=| -Xlinker )(\S+)")


@dataclass(frozen=True)
class Build:
    program: Path
    code_bytes: int
    """Of the program, and of the shared libraries that are built with it."""
    compile_seconds: float
    """The CPU time of a full build, links included."""
    longest_seconds: float
    """The part of that which more cores would not shorten."""
    fingerprint: str
    """The same for two builds whose objects and link options are."""


class _Compilation(NamedTuple):
    """Everything that decides what is in an object."""

    unit: str
    flags: tuple[str, ...]
    rules: tuple[Rule, ...]
    probes: bool


class _Object(NamedTuple):
    path: Path
    seconds: float
    fingerprint: str


class Builder:
    """Compiles a source again only if its own flags or inline rules have changed."""

    def __init__(
        self, folder: BuildFolder, program: str, toolchain: Toolchain, scratch: Path, workers: int
    ) -> None:
        self.folder, self.project = folder, folder.project(program)
        self.toolchain, self.scratch, self.workers = toolchain, scratch, workers
        self.deadline = math.inf
        """On the monotonic clock. A build that passes it is killed, and raises OutOfTime."""
        self._settings = Settings(planned=False)
        self._steps, self._pool = Steps(), ThreadPoolExecutor(workers)
        self._objects: dict[_Compilation, Future[_Object]] = {}
        self._builds: dict[tuple[Recipe, str], Future[Build]] = {}
        self._link_seconds: dict[tuple[Path, str], float] = {}

    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def build(self, recipe: Recipe, project: Project | None = None) -> Build:
        """Build the program that is tuned, or another one of the same build."""
        (future,) = self._finish([self._start(recipe, project or self.project)])
        return future.result()

    def build_all(self, recipes: Sequence[Recipe]) -> list[Build | GreenccError]:
        """Build several variants in parallel. Some may fail, as when LTO meets assembly."""
        for recipe in recipes:
            self._start_objects(recipe, self.project.units)
        outcomes: list[Build | GreenccError] = []
        for future in self._finish([self._start(recipe, self.project) for recipe in recipes]):
            error = future.exception()
            outcomes.append(error if isinstance(error, GreenccError) else future.result())
        return outcomes

    def objects(self, recipe: Recipe, units: Iterable[str] | None = None) -> dict[str, Path]:
        """Return each unit's object. Beside it is the list of its headers, ending in `.d`."""
        futures = self._start_objects(recipe, self.project.units if units is None else units)
        self._finish(list(futures.values()))
        return {unit: future.result().path for unit, future in futures.items()}

    def _finish(self, futures: list[Future[_T]]) -> list[Future[_T]]:
        try:
            left = min(max(self.seconds_left(), 0), 1e9)
            if wait(futures, left).not_done:
                raise OutOfTime
        except BaseException:
            self._abandon()
            raise
        return futures

    def _abandon(self) -> None:
        tables: list[dict[Any, Future[Any]]] = [self._objects, self._builds]
        unfinished = [table.pop(k) for table in tables for k in list(table) if not table[k].done()]
        with self._steps.halted():
            wait(unfinished)

    def _start(self, recipe: Recipe, project: Project) -> Future[Build]:
        key = recipe, project.links[-1].output
        if key not in self._builds:
            # The pool takes jobs in order, so a link never waits for a compile that is queued.
            objects = self._start_objects(recipe, project.units)
            self._builds[key] = self._pool.submit(self._link_all, recipe, project, objects)
        return self._builds[key]

    def _start_objects(self, recipe: Recipe, units: Iterable[str]) -> dict[str, Future[_Object]]:
        futures = {}
        for key in sorted(units, key=self._source_bytes, reverse=True):
            unit = self.folder.units[key]
            flags = Tuning(recipe.choices).flags(Command(unit.words))
            rules = tuple(rule for rule in recipe.rules if rule.covers(source_path(unit)))
            compilation = _Compilation(key, tuple(flags), rules, recipe.probes)
            if compilation not in self._objects:
                self._objects[compilation] = self._pool.submit(self._compile, compilation)
            futures[key] = self._objects[compilation]
        return futures

    def _source_bytes(self, unit: str) -> int:
        path = source_path(self.folder.units[unit])
        return os.path.getsize(path) if os.path.exists(path) else 0

    def _compile(self, compilation: _Compilation) -> _Object:
        unit = self.folder.units[compilation.unit]
        path = self.scratch / f"{digest(repr(compilation))}.o"
        # The line tables that greencc would add leave the code as it is, and only cost time here.
        lines = [] if Command(unit.words).has_debug_option else ["-g0"]
        words = [*unit.words, *compilation.flags, *lines, "-w", "-MMD", "-o", str(path)]
        rules = [rule._replace(file="") for rule in compilation.rules]
        step = self._clang_step(words, unit.cxx, unit.directory, compilation.probes, rules)
        step.environment.update(unit.variables)
        seconds = self._steps.run(step, unit.directory, f"compile {unit.file}")
        return _Object(path, seconds, digest(path.read_bytes()))

    def _clang_step(
        self, words: list[str], cxx: bool, directory: str, probes: bool, rules: list[Rule]
    ) -> Step:
        settings = copy.copy(self._settings)
        settings.chain, settings.probes, settings.inline = False, probes, rules
        step = make_plan(words, Command(words), cxx, self.toolchain, settings, directory).whole
        return Step(step.name, step.arguments, step.environment | {"TMPDIR": str(self.scratch)})

    def _link_all(
        self, recipe: Recipe, project: Project, compiles: dict[str, Future[_Object]]
    ) -> Build:
        objects = {unit: future.result() for unit, future in compiles.items()}
        # Names of one length give every variant the same stack alignment at its start.
        folder = self.scratch / digest(repr(recipe), project.links[-1].output)
        folder.mkdir(exist_ok=True)
        made = {unit: str(one.path) for unit, one in objects.items()}
        link_seconds, size = 0.0, 0
        options: list[str] = []
        for number, link in enumerate(project.links):
            name = Path(link.output).name
            output = folder / (f"{number}-{name}" if link.archive else name)
            output.unlink(missing_ok=True)
            words = [made.get(word, word) for word in link.words]
            made[link.output] = str(output)
            if link.archive:
                link_seconds += self._archive(link, words, output)
                continue
            added = Tuning(recipe.choices).flags(Command(link.words))
            link_seconds += self._link(link, [*words, *added], output, recipe)
            size, options = size + code_bytes(output), options + added
            for soname in set(_SONAME.findall(" ".join(link.words))) - {name}:
                (folder / soname).unlink(missing_ok=True)
                (folder / soname).symlink_to(name)
        seconds = [one.seconds for one in objects.values()]
        fingerprint = digest(*options, *(one.fingerprint for one in objects.values()))
        return Build(
            output, size, sum(seconds) + link_seconds, max(seconds) + link_seconds, fingerprint
        )

    def _archive(self, link: Link, words: list[str], output: Path) -> float:
        members = [real_path(link.directory, word) for word in words]
        step = Step("ar", [self.toolchain.require("llvm-ar"), "qcs", str(output), *members])
        return self._steps.run(step, link.directory, f"archive {os.path.basename(link.output)}")

    def _link(self, link: Link, words: list[str], output: Path, recipe: Recipe) -> float:
        """Return the CPU seconds that the link takes without a cache."""
        same_code = tuple(replace(c, libraries=()) for c in recipe.choices if c.compile or c.link)
        cache = self.scratch / f"cache-{digest(repr(replace(recipe, choices=same_code)))}"
        if {"-flto=thin", "-fuse-ld=lld"} <= {word for c in recipe.choices for word in c.link}:
            words = [*words, "-Xlinker", f"--thinlto-cache-dir={cache}"]
        # As an old-style RPATH, this comes before LD_LIBRARY_PATH as well as the build's own.
        words = [f"-Wl,--disable-new-dtags,-rpath,{output.parent}", *words, "-w", "-o", str(output)]
        step = self._clang_step(words, link.cxx, link.directory, recipe.probes, [])
        seconds = self._steps.run(step, link.directory, f"link {output.name}")
        return self._link_seconds.setdefault((cache, link.output), seconds)
