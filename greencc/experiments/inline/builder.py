"""Builds variants of a program in a scratch folder. It only reads the user's build."""

import copy
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from greencc.driver.classify import Command
from greencc.driver.inline_plan import Rule
from greencc.driver.memo import digest
from greencc.driver.plan import Step, make_plan
from greencc.driver.response import split
from greencc.driver.settings import Settings
from greencc.driver.toolchain import Toolchain
from greencc.experiments.inline.links import Link, real_path
from greencc.experiments.inline.project import Project, source_path
from greencc.experiments.inline.tools import code_bytes, run_step

_ANNOTATION = re.compile(rb"aggressiveInline|GREENCC_AGGRESSIVE_INLINE")
_SONAME = re.compile(r"-(?:soname|h)[,=]([^,\s]+)")


@dataclass(frozen=True)
class Recipe:
    rules: tuple[Rule, ...] = ()
    flags: tuple[str, ...] = ()
    """Added to every compile and link."""
    probes: bool = False


@dataclass(frozen=True)
class Build:
    program: Path
    code_bytes: int
    """Of the program, and of the shared libraries that are built with it."""
    compile_seconds: float
    """The CPU time of a full build, links included."""
    fingerprint: str
    """Two builds have the same fingerprint if their objects are identical."""


class _Compilation(NamedTuple):
    """Everything that decides what is in an object."""

    unit: str
    recipe: Recipe


class _Object(NamedTuple):
    path: Path
    seconds: float
    fingerprint: str


class Builder:
    """Compiles a source again only if the rules that cover it have changed."""

    def __init__(self, project: Project, toolchain: Toolchain, scratch: Path, workers: int) -> None:
        self.project, self.toolchain, self.scratch = project, toolchain, scratch
        self.workers = workers
        self._settings = Settings()
        self._objects: dict[_Compilation, _Object] = {}
        self._builds: dict[Recipe, Build] = {}

    def prepare(self, recipes: Sequence[Recipe]) -> None:
        """Compile the objects of several builds in parallel."""
        self._compile_all([each for recipe in recipes for each in self._compilations(recipe)])

    def build(self, recipe: Recipe) -> Build:
        if recipe not in self._builds:
            self._builds[recipe] = self._link_all(recipe)
        return self._builds[recipe]

    def bitcode_with(self, symbols: set[str]) -> dict[str, Path]:
        """Return the optimised bitcode of each unit whose object mentions one of the symbols."""
        endings = [f"{symbol}\0".encode() for symbol in symbols]
        compilations = [
            _Compilation(unit, Recipe(flags=("-emit-llvm", "-g0")))
            for unit, one in self._objects_of(Recipe()).items()
            if any(map(one.path.read_bytes().__contains__, endings))
        ]
        return {unit: one.path for unit, one in self._compile_all(compilations).items()}

    def has_annotations(self) -> bool:
        """Whether a source, or a header that is not the system's, marks a function."""
        files = set()
        for key, one in self._objects_of(Recipe()).items():
            unit, listing = self.project.units[key], one.path.with_suffix(".d")
            names = split(listing.read_text(errors="surrogateescape")) if listing.exists() else []
            files |= {Path(unit.directory, name.strip()) for name in [unit.file, *names[1:]]}
        own = (path for path in files if path.is_file() and path.name != "greencc.h")
        return any(_ANNOTATION.search(path.read_bytes()) for path in own)

    def _objects_of(self, recipe: Recipe) -> dict[str, _Object]:
        return self._compile_all(self._compilations(recipe))

    def _compilations(self, recipe: Recipe) -> list[_Compilation]:
        compilations = []
        for key, unit in self.project.units.items():
            rules = tuple(rule for rule in recipe.rules if rule.covers(source_path(unit)))
            compilations.append(_Compilation(key, replace(recipe, rules=rules)))
        return compilations

    def _compile_all(self, compilations: list[_Compilation]) -> dict[str, _Object]:
        """Compile those that are new, and return the objects by unit."""
        missing = [each for each in dict.fromkeys(compilations) if each not in self._objects]
        pool = ThreadPoolExecutor(self.workers)
        try:
            self._objects.update(zip(missing, pool.map(self._compile, missing), strict=True))
        finally:
            pool.shutdown(cancel_futures=True)
        return {each.unit: self._objects[each] for each in compilations}

    def _compile(self, compilation: _Compilation) -> _Object:
        unit, recipe = self.project.units[compilation.unit], compilation.recipe
        path = self.scratch / f"{digest(repr(compilation))}.o"
        settings = copy.copy(self._settings)
        settings.chain, settings.probes = False, recipe.probes
        settings.inline = [rule._replace(file="") for rule in recipe.rules]
        words = [*unit.words, *recipe.flags, "-w", "-MMD", "-o", str(path)]
        step = make_plan(
            words, Command(words), unit.cxx, self.toolchain, settings, unit.directory
        ).whole
        step.environment.update(unit.variables)
        seconds = run_step(step, unit.directory, f"compile {unit.file}")
        return _Object(path, seconds, digest(path.read_bytes()))

    def _link_all(self, recipe: Recipe) -> Build:
        # Names of one length give every variant the same stack alignment at its start.
        folder = self.scratch / digest(repr(recipe))
        folder.mkdir(exist_ok=True)
        objects = self._objects_of(recipe)
        made = {unit: str(one.path) for unit, one in objects.items()}
        seconds, size = sum(one.seconds for one in objects.values()), 0
        for number, link in enumerate(self.project.links):
            name = Path(link.output).name
            output = folder / (f"{number}-{name}" if link.archive else name)
            step = self._link_step(link, [made.get(w, w) for w in link.words], output, recipe)
            seconds += run_step(step, link.directory, f"link {name}")
            made[link.output] = str(output)
            if not link.archive:
                size += code_bytes(output)
                for soname in set(_SONAME.findall(" ".join(link.words))) - {name}:
                    (folder / soname).symlink_to(name)
        return Build(output, size, seconds, digest(*(one.fingerprint for one in objects.values())))

    def _link_step(self, link: Link, words: list[str], output: Path, recipe: Recipe) -> Step:
        if link.archive:
            members = [real_path(link.directory, word) for word in words]
            return Step("ar", [self.toolchain.require("llvm-ar"), "qcs", str(output), *members])
        # As an old-style RPATH, this comes before LD_LIBRARY_PATH as well as the build's own.
        libraries = f"-Wl,--disable-new-dtags,-rpath,{output.parent}"
        clang = self.toolchain.driver(link.cxx)
        return Step("link", [*clang, libraries, *words, *recipe.flags, "-w", "-o", str(output)])
