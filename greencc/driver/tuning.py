"""Applies what `greencc tune` chose. The driver imports this only under GREENCC_TUNE."""

import os
import re
from dataclasses import dataclass, field, replace
from typing import Any

from greencc.base import limits
from greencc.base.documents import convert, read_stored
from greencc.base.errors import BadInput
from greencc.base.notices import warn
from greencc.driver import classify, options
from greencc.driver.classify import Command
from greencc.driver.inline_plan import Rule, read_plan
from greencc.driver.memo import digest
from greencc.driver.toolchain import Toolchain

VERSION = 1
PLAN_FILE, INLINE_FILE = "plan.json", "inline.plan"
FOLDER = "{folder}"
"""In a flag, this stands for the folder that holds the choice's files."""
QUIET_START, QUIET_END = "--start-no-unused-arguments", "--end-no-unused-arguments"

_REMEDY = "make it again with `greencc tune`, or unset GREENCC_TUNE"
_NOT_A_PROGRAM = ("-shared", "--shared", "-r")
_OWN_RUNTIME = ("-static", "--static", "-static-pie", "-nostdlib", "-nodefaultlibs", "-nolibc")
_RELOCATABLE = ("-fPIC", "-fpic", "-fPIE", "-fpie", "-shared", "--shared")
_CONFIGURE_CHECK = re.compile(
    r"/(conftest[^/]*$|CMakeTmp/|CMakeScratch/|CompilerId\w+/|meson-private/)"
)

Flags = tuple[str, ...]


@dataclass(frozen=True)
class Choice:
    """One setting of one lever."""

    lever: str
    name: str
    compile: Flags = ()
    link: Flags = ()
    program_compile: Flags = ()
    """For compiles that do not ask for position-independent code."""
    program_link: Flags = ()
    libraries: Flags = ()
    """For links of programs that load the C library, and with it its allocator."""
    unless: Flags = ()
    """A command that has one of these options, with any value, goes without this choice."""
    files: tuple[str, ...] = ()
    toolchain: str = ""
    """The `toolchain_name` that it needs, if it works with only one."""
    caveat: str = ""
    folder: str = ""

    def flags(self, *kinds: str) -> list[str]:
        return [word.replace(FOLDER, self.folder) for kind in kinds for word in getattr(self, kind)]


@dataclass(frozen=True)
class Tuning:
    choices: tuple[Choice, ...]
    hot_functions: dict[str, dict[str, float]] = field(default_factory=dict)
    """Each symbol's share of the training run, by the longest ending of its source's path."""

    def for_toolchain(self, toolchain: Toolchain, command: Command) -> "Tuning":
        """Leave out the choices that this clang may not understand, and say so at a link."""
        if _is_configure_check(command):
            return Tuning(())
        here = toolchain_name(toolchain)
        unfit = [one for one in self.choices if one.toolchain not in ("", here)]
        if unfit and _links(command):
            warn(
                f"the build was tuned with {unfit[0].toolchain} and this is {here}, so it goes "
                f"without {', '.join(one.name for one in unfit)}; run `greencc tune` again"
            )
        return Tuning(tuple(one for one in self.choices if one not in unfit)) if unfit else self

    def flags(self, command: Command) -> list[str]:
        """Return what to add after a command's own options."""
        kinds = []
        if any(source.role != classify.ASSEMBLY for source in command.compiled):
            kinds += ["compile", *["program_compile"] * (not command.has(*_RELOCATABLE))]
        if _links(command):
            kinds.append("link")
            if not command.has(*_NOT_A_PROGRAM):
                kinds += ["program_link", *["libraries"] * has_usual_allocator(command)]
        given = {argument.words[0].partition("=")[0] for argument in command.arguments}
        choices = (choice for choice in self.choices if given.isdisjoint(choice.unless))
        words = [word for choice in choices for word in choice.flags(*kinds)]
        return words and [QUIET_START, *words, QUIET_END]

    def plugin_variables(self, command: Command, added: list[str]) -> dict[str, str]:
        """Tell the plugin which functions of these sources must still match their profile.

        `added` are the command's `flags`.
        """
        rows = []
        is_profiled = any(word.startswith("-fprofile-use") for word in added)
        for source in command.with_role(classify.SOURCE) if is_profiled else ():
            endings = (
                end for end in self.hot_functions if Rule("all", file=end).covers(source.name)
            )
            shares = self.hot_functions.get(max(endings, key=len, default=""), {})
            rows += [f"{source.name}\t{symbol}\t{share}" for symbol, share in shares.items()]
        return {"GREENCC_TUNED_FUNCTIONS": "\n".join(rows)} if rows else {}

    def key(self) -> str:
        """Changes whenever the objects that it gives would."""
        contents = []
        for path in (os.path.join(one.folder, name) for one in self.choices for name in one.files):
            with open(path, "rb") as file:
                contents.append(file.read())
        anywhere = [replace(choice, folder="") for choice in self.choices]
        return digest(repr((anywhere, self.hot_functions)), *contents)


def toolchain_name(toolchain: Toolchain) -> str:
    return f"clang {toolchain.major} on {os.uname().machine}"


def has_usual_allocator(link: Command) -> bool:
    """Whether a program takes `malloc` from the shared C library."""
    words = [word for argument in link.arguments for word in argument.words]
    names = (os.path.basename(word).removeprefix("-l:") for word in words)
    others = tuple(f"{start}{name}malloc" for start in ("-l", "lib") for name in ("mi", "je", "tc"))
    replaced = any(name.startswith(("-fsanitize=", *others)) for name in names)
    return not (replaced or link.has(*_OWN_RUNTIME))


def _is_configure_check(command: Command) -> bool:
    """With a plan, such a check would take an allocator's own functions for the C library's."""
    paths = [command.output or "a.out", *(source.name for source in command.compiled)]
    return any(_CONFIGURE_CHECK.search(os.path.abspath(path)) for path in paths)


def _links(command: Command) -> bool:
    inputs = command.with_role(classify.SOURCE, classify.ASSEMBLY, classify.LINKER_INPUT)
    stops = (item for item in command.with_role(options.NO_OBJECT) if item.name != "-v")
    has_input = bool(inputs) or command.has("-l", "-Wl,", "-Xlinker")
    return has_input and not (command.compile_only or any(stops))


def read_tuning(named: str) -> tuple[Tuning, list[Rule]]:
    """Return the choices in a folder, and its inline plan."""
    folder = _find(named)

    def build(document: dict[str, Any]) -> Tuning:
        tuning = convert(document, Tuning)
        for name in (name for choice in tuning.choices for name in choice.files):
            if not os.path.isfile(os.path.join(folder, name)):
                raise ValueError(f"{name} is missing beside it")
        return replace(tuning, choices=tuple(replace(c, folder=folder) for c in tuning.choices))

    path = os.path.join(folder, PLAN_FILE)
    tuning = read_stored(path, VERSION, build, _REMEDY, limits.SETTINGS_BYTES)
    inlines = any(INLINE_FILE in choice.files for choice in tuning.choices)
    return tuning, read_plan(os.path.join(folder, INLINE_FILE)) if inlines else []


def _find(named: str) -> str:
    """Build tools change folder, so a relative path may start from any folder above this one."""
    start = os.getcwd()
    while not os.path.isfile(os.path.join(start, named, PLAN_FILE)):
        if start == "/":
            hint = "" if os.path.isabs(named) else "give its absolute path, "
            raise BadInput(f"GREENCC_TUNE={named} is no folder with a {PLAN_FILE}", hint + _REMEDY)
        start = os.path.dirname(start)
    return os.path.abspath(os.path.join(start, named))
