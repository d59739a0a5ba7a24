"""Lets a CMake project find the GreenCC package when greencc is its compiler, and not on PATH."""

import os
import sys

from greencc.base.paths import shipped
from greencc.driver.classify import Command
from greencc.driver.memo import store

_IDENTIFYING = ("CMakeCCompilerId.c", "CMakeCXXCompilerId.cpp")
# From CMakeFiles/VERSION/CompilerIdC. It is CMAKE_FIND_PACKAGE_REDIRECTS_DIR, since CMake 3.24.
_REDIRECTS = "../../pkgRedirects"


def offer_package(command: Command) -> None:
    """While CMake identifies its compiler, put the package where `find_package` looks first.

    CMake empties that folder each time that it runs, so the file moves GreenCC_DIR to the package.
    """
    if not any(source.name in _IDENTIFYING for source in command.compiled):
        return
    program = os.path.join(os.path.dirname(os.path.realpath(sys.argv[0])), "greencc")
    lines = [
        f"set(GreenCC_DIR [==[{shipped('cmake_integration')}]==]",
        '    CACHE PATH "The folder of GreenCCConfig.cmake" FORCE)',
        f'find_program(GreenCC_EXECUTABLE [==[{program}]==] DOC "The greencc program")',
        'include("$CACHE{GreenCC_DIR}/GreenCCConfig.cmake")\n',
    ]
    try:
        store(os.fsencode("\n".join(lines)), os.path.join(_REDIRECTS, "GreenCCConfig.cmake"))
    except OSError:  # an older CMake has no such folder
        return
