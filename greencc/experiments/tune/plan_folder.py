"""Writes the winner as a folder to commit, for greencc and for clang alone."""

import json
import shlex
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path

from greencc.base.errors import BadUsage
from greencc.base.files import replacing
from greencc.driver.inline_plan import render_plan
from greencc.driver.tuning import (
    FOLDER,
    INLINE_FILE,
    PLAN_FILE,
    QUIET_END,
    QUIET_START,
    VERSION,
    Choice,
)
from greencc.experiments.tune.levers import huge_pages, pgo
from greencc.experiments.tune.recipe import Recipe

CMAKE_FILE, FLAGS_FILE = "tune.cmake", "flags.sh"
_OPTIONAL_FILES = (INLINE_FILE, pgo.PROFILE, *huge_pages.FILES)
"""An earlier plan may have left these. They are removed unless the new plan has them too."""
_CMAKE = """include_guard(GLOBAL)

function(greencc_tune folder)
  get_property(targets DIRECTORY "${folder}" PROPERTY BUILDSYSTEM_TARGETS)
  foreach(target ${targets})
    get_target_property(type ${target} TYPE)
    if(type MATCHES "INTERFACE|UTILITY")
      continue()
    endif()
    get_property(own TARGET ${target} PROPERTY COMPILE_OPTIONS)
    get_property(links TARGET ${target} PROPERTY LINK_OPTIONS)
    list(APPEND own ${links})
@CHOICES@  endforeach()
  get_property(folders DIRECTORY "${folder}" PROPERTY SUBDIRECTORIES)
  foreach(inner ${folders})
    greencc_tune("${inner}")
  endforeach()
endfunction()

cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL greencc_tune "${CMAKE_SOURCE_DIR}")
"""


def check_plan_folder(folder: Path) -> None:
    """Refuse, before the search, a folder that holds something other than an earlier plan."""
    if folder.exists() and not folder.is_dir():
        raise BadUsage(f"{folder} is not a folder", "give --plan another name")
    if folder.exists() and any(folder.iterdir()) and not (folder / CMAKE_FILE).exists():
        raise BadUsage(f"{folder} holds other files than a plan", "give --plan another name")


def write_plan_folder(
    folder: Path, recipe: Recipe, hot_functions: dict[str, dict[str, float]], verdict: str
) -> None:
    choices = recipe.choices
    stored = [{k: v for k, v in asdict(one).items() if v and k != "folder"} for one in choices]
    plan = {"format": VERSION, "verdict": verdict, "choices": stored}
    texts = {INLINE_FILE: render_plan(recipe.rules)} if recipe.rules else {}
    texts |= {CMAKE_FILE: _cmake(choices), FLAGS_FILE: _script(choices)}
    texts[PLAN_FILE] = json.dumps(plan | {"hot_functions": hot_functions}, indent=2) + "\n"
    copies = {name: Path(one.folder, name) for one in choices if one.folder for name in one.files}
    folder.mkdir(exist_ok=True)
    for name, source in copies.items():
        with replacing(folder / name) as draft:
            shutil.copyfile(source, draft)
    for name, text in texts.items():
        with replacing(folder / name) as draft:
            draft.write_text(text, errors="surrogateescape")
    for name in set(_OPTIONAL_FILES) - copies.keys() - texts.keys():
        (folder / name).unlink(missing_ok=True)


def plain_flags(choices: Iterable[Choice], *kinds: str) -> list[str]:
    """Return flags that still hold FOLDER. A build may pass them to any of clang's commands."""
    words = [word for choice in choices for kind in kinds for word in getattr(choice, kind)]
    return words and [QUIET_START, *words, QUIET_END]


def _preface(choices: Sequence[Choice]) -> list[str]:
    needs = next((one.toolchain for one in choices if one.toolchain), "clang")
    names = ", ".join(one.name for one in choices if one.lever != "inline") or "nothing"
    lines = [f"# Written by `greencc tune`, for {needs}: {names}."]
    if any(one.lever == "inline" for one in choices):
        lines.append("# The inline plan is left out, since only greencc can apply it.")
    return lines


def _cmake(choices: Sequence[Choice]) -> str:
    about = (
        "# Include it anywhere, or give its absolute path as -DCMAKE_PROJECT_INCLUDE. It needs\n"
        "# CMake 3.19, and adds its options after each target's own."
    )
    body = "".join(_cmake_choice(choice) for choice in choices if choice.lever != "inline")
    return "\n".join([*_preface(choices), about, _CMAKE.replace("@CHOICES@", body)])


def _cmake_choice(choice: Choice) -> str:
    in_c = "$<COMPILE_LANGUAGE:C,CXX>"
    is_fixed = "$<NOT:$<BOOL:$<TARGET_PROPERTY:POSITION_INDEPENDENT_CODE>>>"
    rows = (
        ("COMPILE", in_c, ("compile",)),
        ("COMPILE", f"$<AND:{in_c},{is_fixed}>", ("program_compile",)),
        ("LINK", "1", ("link",)),
        ("LINK", "$<STREQUAL:${type},EXECUTABLE>", ("program_link", "libraries")),
    )
    conflicts = [*choice.unless, *["-static", "-static-pie", "-fsanitize"] * bool(choice.libraries)]
    lines = []
    for stage, condition, kinds in rows:
        if words := plain_flags([choice], *kinds):
            quoted = (f'\\"{word}\\"' if FOLDER in word else word for word in words)
            text = " ".join(quoted).replace(FOLDER, "${CMAKE_CURRENT_FUNCTION_LIST_DIR}")
            where = f"TARGET ${{target}} APPEND PROPERTY {stage}_OPTIONS"
            lines.append(f'set_property({where} "$<{condition}:SHELL:{text}>")')
    if conflicts:
        test = f'if(NOT ";${{own}};" MATCHES ";({"|".join(conflicts)})[;=]")'
        lines = [test, *(f"  {line}" for line in lines), "endif()"]
    return "".join(f"    {line}\n" for line in [f"# {choice.name}", *lines])


def _script(choices: Sequence[Choice]) -> str:
    uses = {
        "compile": ("compile", "program_compile"),
        "link": ("link", "program_link", "libraries"),
        "compile-shared": ("compile",),
        "link-shared": ("link",),
    }
    lines = [
        *_preface(choices),
        "# Prints the flags to put after a build's own:",
        f'#   CFLAGS="-O2 $(sh {FLAGS_FILE} compile)" LDFLAGS="$(sh {FLAGS_FILE} link)"',
        "# A shared library takes compile-shared and link-shared.",
        'folder=$(CDPATH= cd -- "$(dirname -- "$0")" && pwd)',
        "case $1 in",
    ]
    for use, kinds in uses.items():
        text = shlex.quote(" ".join(plain_flags(choices, *kinds)))
        lines.append(f"{use}) echo {text} ;;".replace(FOLDER, "'\"$folder\"'"))
    return "\n".join(
        [*lines, f'*) echo "give one of: {" ".join(uses)}" >&2; exit 2 ;;', "esac", ""]
    )
