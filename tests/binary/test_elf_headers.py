import shutil
import struct
import sys
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from greencc.base.errors import BadInput
from greencc.binary.elf import Elf

PROGRAM = Path(shutil.which("true"))


def changed(*fields):
    """A copy of a program, with each field given as its offset, its format and its value."""
    data = bytearray(PROGRAM.read_bytes())
    for offset, form, value in fields:
        struct.pack_into(form, data, offset, value)
    Path("app").write_bytes(data)
    return "app"


@pytest.mark.parametrize("path", [str(PROGRAM), sys.executable], ids=["true", "python"])
def test_sections_and_segments_match_pyelftools(path):
    elf = Elf(path)
    with open(path, "rb") as file:
        oracle = ELFFile(file)
        assert elf.sections == {
            s.name: (s["sh_addr"], s["sh_offset"], s["sh_size"]) for s in oracle.iter_sections()
        }
        for segment in oracle.iter_segments("PT_LOAD"):
            assert elf.read(segment["p_vaddr"], 1 << 30) == segment.data()


def test_section_numbers_may_be_in_the_first_entry():
    table, count, names = struct.unpack_from("<Q12xHH", PROGRAM.read_bytes(), 40)
    moved = (60, "<H", 0), (62, "<H", 0xFFFF), (table + 32, "<Q", count), (table + 40, "<I", names)
    assert Elf(changed(*moved)).sections[".text"] == Elf(str(PROGRAM)).sections[".text"]


def test_a_program_needs_no_sections():
    assert Elf(changed((40, "<Q", 0))).sections == {}


@pytest.mark.parametrize(
    ("field", "said"),
    [
        ((0, "B", 0), "not a whole ELF file"),
        ((4, "B", 1), "another kind of processor"),
        ((16, "<H", 1), "not linked"),
        ((18, "<H", 243), "another kind of processor"),
        ((32, "<Q", 2**63), "ends before its headers"),
        ((60, "<H", 60_000), "ends before its headers"),
        ((62, "<H", 60_000), "no table of names"),
    ],
)
def test_a_bad_header_is_named(field, said):
    with pytest.raises(BadInput, match=said):
        Elf(changed(field))
