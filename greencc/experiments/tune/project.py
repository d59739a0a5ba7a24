"""The part of a build that one program is made from."""

import os
import shutil
from dataclasses import dataclass, field, replace
from pathlib import Path

from greencc.base.errors import BadInput
from greencc.compdb.database import read_database
from greencc.compdb.make import database_from_make
from greencc.compdb.rewrite import Compile, compiles
from greencc.driver import classify
from greencc.driver.classify import Command
from greencc.experiments.tune.links import Link, find_links, has_makefile, real_path

# They name the output, or write beside it.
_OUTPUT_OPTIONS = ("-o", "--output", "-M", "-Wp,-MD", "-Wp,-MMD", "-save-temps", "--save-temps")


@dataclass
class Project:
    units: dict[str, Compile] = field(default_factory=dict)
    """By the path that stands for each in the links. Their words name no output."""
    links: list[Link] = field(default_factory=list)
    """Each after those that it needs, so the program is last."""

    @property
    def has_shared_library(self) -> bool:
        return any(not link.archive for link in self.links[:-1])

    def compile_words(self) -> set[str]:
        return {word for unit in self.units.values() for word in unit.words}

    def label(self, unit: str) -> str:
        """Return the shortest ending of a unit's source path that no other source has."""
        sources = {source_path(other) for other in self.units.values()}
        parts = source_path(self.units[unit]).split("/")
        endings = ("/".join(parts[-length:]) for length in range(1, len(parts)))
        unique = (end for end in endings if sum(path.endswith(f"/{end}") for path in sources) == 1)
        return next(unique, "/".join(parts[1:]))


def source_path(unit: Compile) -> str:
    return os.path.abspath(os.path.join(unit.directory, unit.file))


class BuildFolder:
    """The compiles and links that a build tool would run."""

    def __init__(self, path: Path, typed_link: str | None = None) -> None:
        self.path = path.resolve()
        self.units = _read_units(self.path)
        self._links = find_links(self.path, typed_link)

    def find_program(self, name: str, directory: str = ".") -> str | None:
        """Return the real path of what a shell would start, if this build links it."""
        path = real_path(directory, name if "/" in name else shutil.which(name) or "")
        return path if path in self._links and not self._links[path].archive else None

    def project(self, program: str) -> Project:
        if (target := self.find_program(program) or self.find_program(f"./{program}")) is None:
            made = [os.path.relpath(path) for path, link in self._links.items() if not link.archive]
            choice = f"name one that is ({', '.join(made[:3])}), or " if made else ""
            output = os.path.relpath(os.path.realpath(program), self.path)
            raise BadInput(
                f"{program} is not linked by the build in {self.path}",
                f"{choice}give its command as --link 'cc OBJECTS -o {output}'",
            )
        project, links = Project(), dict(self._links)
        _add(project, links.pop(target), links, self.units)
        if not project.units:
            raise BadInput(
                f"no C or C++ source of {program} is compiled in {self.path}", "check -p"
            )
        return project


def _read_units(folder: Path) -> dict[str, Compile]:
    """Return the units by object, and by source for commands that compile and link at once."""
    database = folder / "compile_commands.json"
    from_make = not database.exists() and has_makefile(folder)
    if from_make and not (folder / "CMakeCache.txt").exists():
        entries = database_from_make(["-C", str(folder)])
    else:
        entries = read_database(database)
    units = {}
    for unit in (unit for entry in entries for unit in compiles(entry) or ()):
        command = Command(unit.words)
        if unit.output and command.with_role(classify.SOURCE):
            kept = [item for item in command.arguments if not item.name.startswith(_OUTPUT_OPTIONS)]
            bare = replace(unit, words=_without_pch([w for item in kept for w in item.words]))
            units[real_path(unit.directory, unit.output)] = bare
            units[real_path(unit.directory, unit.file)] = bare
    return units


def _without_pch(words: list[str]) -> list[str]:
    """A precompiled header fits only its own flags. CMake names the header's text as well."""
    for at in range(len(words)):
        if words[at : at + 3] == ["-Xclang", "-include-pch", "-Xclang"] and "-include" in words:
            return [*words[:at], *words[at + 4 :]]
    return words


def _add(project: Project, link: Link, links: dict[str, Link], units: dict[str, Compile]) -> None:
    """Add a link after its inputs, which it then names by their real paths."""
    command = Command(link.words)
    folders = [item.value for item in command.arguments if item.name == "-L"]
    words = []
    for argument in command.arguments:
        names = [argument.name]
        if argument.name == "-l":
            names = [f"{f}/lib{argument.value}.{end}" for f in folders for end in ("so", "a")]
        known = {*units, *links, *(added.output for added in project.links)}
        paths = (real_path(link.directory, name) for name in names)
        path = next((path for path in paths if path in known), None)
        if path in units:
            project.units[path] = units[path]
        elif path in links:
            _add(project, links.pop(path), links, units)
        words += [path] if path else argument.words
    project.links.append(replace(link, words=words))
