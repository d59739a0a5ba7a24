"""Makes a recorded command fit for clang: without GCC's own options, and without greencc's."""

import os
import re
from functools import cache

from greencc.base.errors import BadInput
from greencc.base.notices import Notice, warn
from greencc.driver.classify import Argument, Command
from greencc.driver.line_tables import NO_FOLDER
from greencc.driver.memo import output_of, remembered_output
from greencc.driver.plugin import LIBRARY
from greencc.driver.toolchain import find_toolchain

_MAY_BE_GCCS = ("-f", "-m", "-W", "-g", "--param", "-specs", "--specs")
_FOR_OTHER_TOOLS = ("-Wl,", "-Wa,", "-Wp,")
_REFUSAL = re.compile(
    "unknown (argument|warning option|-Werror warning)|unsupported (option|argument)|"
    "is not supported|argument unused|invalid (integral )?value"
)


def without_gcc_options(command: Command, cxx: bool) -> Command:
    """Return GCC's command without what clang refuses, and with no warning as an error."""
    target = tuple(item.words[0] for item in command.arguments if item.name == "--target=")
    kept = [
        word
        for item in command.arguments
        if not _may_be_gccs(item) or _is_known((*target, *item.words), len(target), cxx)
        for word in item.words
    ]
    # Clang warns of other things than the compiler that the code was made clean for.
    return Command([word for word in kept if word.partition("=")[0] != "-Werror"])


def _may_be_gccs(item: Argument) -> bool:
    is_path = "/" in item.words[0] and not item.words[0].startswith(("-fplugin", "-specs"))
    return (
        item.name.startswith(_MAY_BE_GCCS)
        and not item.name.startswith(_FOR_OTHER_TOOLS)
        and not is_path
    )


@cache
def _is_known(words: tuple[str, ...], start: int, cxx: bool) -> bool:
    """Clang is asked once about each option, which follows `start` words for the target."""
    language = ["-x", "c++" if cxx else "c", os.devnull]
    toolchain = find_toolchain()
    command = [*toolchain.driver(cxx), "-fsyntax-only", "-O", *words, *language]
    if toolchain.is_wrapper:  # it may lead to another clang next time
        said = output_of(command, may_refuse=True)
    else:
        said = remembered_output(command, toolchain.identity, may_refuse=True)
    if refused := _REFUSAL.search(said or "") or words[start].startswith("-fplugin"):
        option = " ".join(words[start:])
        warn(Notice("gcc-option", f"{option} is left out, since clang does not take it"))
    return not refused


def without_own_options(command: Command, file: str) -> Command:
    """A tool such as Bear records the clang that greencc ran, with what greencc had added."""
    if "-D__GREENCC__" not in (item.words[0] for item in command.arguments):
        return command
    if command.has("-emit-llvm") and command.output == "-":
        raise BadInput(
            f"the entry for {file} is only the first of greencc's own steps, and names no object",
            "record the build again with GREENCC_PIPELINE=fused, or with CC=clang",
        )
    words = [item.words[0] for item in command.arguments]
    start = words.index("-D__GREENCC__")
    added = range(words.index("-gline-tables-only") if NO_FOLDER in words[:start] else start, start)
    return Command(
        [
            word
            for index, item in enumerate(command.arguments)
            if index not in added and not _is_own(item)
            for word in item.words
        ]
    )


def _is_own(item: Argument) -> bool:
    is_macro = item.words[0].startswith(("-D__GREENCC__", "-DaggressiveInline="))
    return is_macro or item.words[-1].endswith((LIBRARY, "/pass_plugin/include"))
