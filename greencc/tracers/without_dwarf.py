"""Copies of a program and its libraries with their DWARF hidden, for a valgrind that trips on it.

Before 3.20, valgrind gives up on the DWARF 5 that clang writes, and no option stops it reading.
"""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from elftools.elf.dynamic import DynamicSection
from elftools.elf.elffile import ELFFile

from greencc.base.errors import GreenccError
from greencc.binary.elf import Elf

_SECTION, _HIDDEN = b".debug_info\0", b".debug_none\0"


def copy_without_dwarf(paths: Iterable[str], folder: Path) -> dict[str, str]:
    """Fill a folder for LD_LIBRARY_PATH, and return the original of each copy.

    Files with no DWARF are linked there, since a copy has lost what its $ORIGIN led to.
    """
    folder.mkdir()
    originals = {}
    for path in paths:
        try:
            elf = Elf(path)
        except GreenccError:
            continue  # code that was made in memory, or deleted since
        copy = folder.resolve() / _loaded_name(path)
        if copy.exists():
            continue
        if ".debug_info" not in elf.sections:
            copy.symlink_to(path)
            continue
        shutil.copy(path, copy)
        copy.chmod(0o700)
        with open(copy, "r+b") as file:
            if names := elf.sections.get(".shstrtab"):
                file.seek(names.offset)
                file.write(elf.section(".shstrtab").replace(_SECTION, _HIDDEN))
        originals[str(copy)] = path
    return originals


def _loaded_name(path: str) -> str:
    with open(path, "rb") as file:
        dynamic = ELFFile(file).get_section_by_name(".dynamic")
        if isinstance(dynamic, DynamicSection):
            for tag in dynamic.iter_tags("DT_SONAME"):
                path = vars(tag)["soname"]
    return os.path.basename(path)
