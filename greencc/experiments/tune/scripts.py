"""The user's training and test commands, pointed at a variant's programs."""

import os
import re
import shlex
import subprocess
from collections.abc import Mapping
from contextlib import closing

from greencc.base.cleanup import child
from greencc.base.errors import BadUsage
from greencc.base.processes import inherited_environment
from greencc.base.stderr import StderrTail
from greencc.compdb.shell import split_list
from greencc.experiments.tune.behaviour import wait_for
from greencc.experiments.tune.builder import Builder
from greencc.experiments.tune.project import Project
from greencc.experiments.tune.recipe import Recipe

_WORD = re.compile(r"""(?:\\.|[^\s;&|<>()`='"]|'[^']*'|"(?:\\.|[^"])*")+""")
_REDIRECTION = re.compile(r"\s\d?>>?\s*[^\s;]+")


class Script:
    """A shell command in which some words name programs that the build links."""

    def __init__(self, option: str, text: str, builder: Builder) -> None:
        self.text, self._builder = text, builder
        self._programs: list[tuple[re.Match[str], Project]] = []
        directory, previous = ".", ""
        for match in _WORD.finditer(text):
            word = os.path.expanduser("".join(split_list(f": {match[0]}")[0][1:]))
            if previous == "cd":
                directory = os.path.join(directory, word)
            elif path := builder.folder.find_program(word, directory):
                self._programs.append((match, builder.folder.project(path)))
            previous = word
        if not self._programs:
            example = os.path.join(".", os.path.relpath(builder.project.links[-1].output))
            raise BadUsage(
                f"{option} `{text}` names no program of the build, so it would not run a variant",
                f"name one, as in `{example} input`, or give it to a script as an argument",
            )

    def runs(self, arguments: list[str]) -> bool:
        """Whether it starts the program that is tuned with just these arguments."""
        tuned = self._builder.project.links[-1].output
        rests = (self.text[m.end() :] for m, p in self._programs if p.links[-1].output == tuned)
        commands = (split_list(f": {_REDIRECTION.sub('', rest)}") for rest in rests)
        given = ([*map(os.path.abspath, first[1:])] for first, *_ in filter(None, commands))
        return [*map(os.path.abspath, arguments)] in given

    def run(self, recipe: Recipe, variables: Mapping[str, str] = {}, explain: bool = False) -> int:
        """Return its exit status. With `explain`, show the end of its stderr if it fails."""
        text = self.text
        for match, project in reversed(self._programs):
            program = shlex.quote(str(self._builder.build(recipe, project).program))
            text = text[: match.start()] + program + text[match.end() :]
        with closing(StderrTail()) as tail:
            with child(
                ["/bin/sh", "-c", text],
                env={**inherited_environment(), **variables},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=tail.descriptor,
                start_new_session=True,
            ) as process:
                status = wait_for(process, tail, self._builder.seconds_left())
            if status and explain:
                tail.show()
        return status
