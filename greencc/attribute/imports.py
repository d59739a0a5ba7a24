"""Keeps the names behind the user's calls into libraries, which their instructions do not show."""

from collections.abc import Sequence

from greencc.attribute.code import RanFile
from greencc.binary.imports import imports
from greencc.binary.origin import is_system_binary
from greencc.profile import model


def add_imports(run: model.Run, files: Sequence[RanFile]) -> None:
    for number, file in enumerate(files):
        if file.binary and file.symbols and not is_system_binary(file.path):
            run.imports += [model.Import(number, *found) for found in imports(file.binary.elf)]
