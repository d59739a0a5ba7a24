"""The names of PLT stubs, against objdump's."""

import re
import shutil

import pytest

from greencc.binary.elf import Elf
from greencc.binary.imports import imports
from tests.support.commands import sh

SOURCE = """
int puts(const char *), atoi(const char *);
int own(const char *text) { return puts(text); }
int (*taken(void))(const char *) { return atoi; }
int entry(const char *text) { return own(text) + atoi(text); }
"""


@pytest.mark.parametrize(
    ("prefix", "flags"),
    [
        ("", []),
        ("", ["-fcf-protection", "-Wl,-z,ibtplt"]),
        ("aarch64-linux-gnu-", []),
        ("aarch64-linux-gnu-", ["-mbranch-protection=bti", "-Wl,-z,force-bti"]),
    ],
)
def test_each_stub_has_the_name_that_objdump_gives(tmp_path, prefix, flags):
    is_x86 = "x86_64" in sh("gcc", "-dumpmachine").stdout
    if not shutil.which(f"{prefix}gcc") or (flags and not prefix and not is_x86):
        pytest.skip("there is no compiler for that processor")
    (tmp_path / "a.c").write_text(SOURCE)
    sh(f"{prefix}gcc", "-shared", "-fPIC", *flags, "a.c", "-o", "a.so")
    listing = sh(f"{prefix}objdump", "-d", "a.so").stdout
    starts = {name: int(at, 16) for at, name in re.findall(r"(?m)^(\w+) <([\w@]+)>:", listing)}
    found = {(row.symbol, row.address): row.definition for row in imports(Elf("a.so"))}
    assert found["own", starts["own@plt"]] == starts["own"]
    assert found["puts", starts["puts@plt"]] is None
    assert found["atoi", starts["atoi@plt"]] is None
