"""The DWARF reader agrees with llvm-symbolizer at every byte of code, and survives damage."""

import random
from pathlib import Path

import numpy as np
import pytest

from greencc.binary import lines
from greencc.binary.elf import Elf
from greencc.core.dwarf import find_places
from greencc.driver.toolchain import find_toolchain
from tests.support.commands import sh

SOURCES = {
    "include/steps.h": """
        static inline __attribute__((always_inline)) int inner(volatile int *p) {
          return *p ? *p * 3 :
                      *p + 1;
        }
        static inline __attribute__((always_inline)) int outer(volatile int *p) {
          int sum = 0;
          while (inner(p) > sum)
            sum += inner(p + 1);
          return sum;
        }""",
    "one.c": """
        #include "steps.h"
        int two(volatile int *);
        int main(int count, char **words) { return outer(&count) +
                                                   two(&count); }""",
    "two.c": """
        #include "steps.h"
        int two(volatile int *p) { return outer(p) * outer(p + 2); }""",
}


def build(compiler, *flags):
    Path("include").mkdir()
    for name, text in SOURCES.items():
        Path(name).write_text(text)
    compiler = find_toolchain().driver(False)[0] if compiler == "clang" else compiler
    sh(compiler, "-O2", "-Iinclude", "-ffunction-sections", *flags, "one.c", "two.c", "-o", "app")
    elf = Elf("app")
    text = elf.sections[".text"]
    return elf, list(range(text.address, text.address + text.size))


@pytest.mark.parametrize(
    ("compiler", "flags", "needs_tool"),
    [
        ("clang", "-gline-tables-only", False),
        ("clang", "-gdwarf-4", False),
        ("clang", "-gdwarf-5 -gdwarf64", False),
        ("gcc", "-gdwarf-2", False),
        ("gcc", "-gdwarf-5 -gz=zlib", False),
        ("clang", "-g -gsplit-dwarf", True),
    ],
)
def test_every_address_has_the_frames_that_the_tool_gives(monkeypatch, compiler, flags, needs_tool):
    elf, addresses = build(compiler, *flags.split())
    assert (lines._read(elf, np.array(addresses)) is None) == needs_tool
    found = lines.locate(elf, addresses)
    deepest = max(found.values(), key=len)
    assert [Path(frame.file).name for frame in deepest[:2]] == ["steps.h", "steps.h"]
    assert len(deepest) == 3
    monkeypatch.setattr(lines, "_read", lambda *_: None)
    expected = lines.locate(elf, addresses)
    # The tool gives code without lines the name of the file that the symbol table has it under.
    assert found == {
        at: its if found[at] or (its[:1] and its[0].line) else [] for at, its in expected.items()
    }


def test_damaged_sections_give_places_that_can_be_followed():
    elf, addresses = build("clang", "-gdwarf-5")
    whole = {name: elf.section(f".debug_{name}") for name in lines._SECTIONS.split()}
    chance = random.Random(1)
    for _ in range(1500):
        name = chance.choice([name for name in whole if whole[name]])
        data = bytearray(whole[name])
        for _ in range(3):
            data[chance.randrange(len(data))] = chance.choice(
                [0, 1, 127, 255, chance.randrange(256)]
            )
        damaged = bytes(data[: chance.choice([None, chance.randrange(len(data))])])
        try:
            at, files, _, outers, paths = find_places(whole | {name: damaged}, np.array(addresses))
        except lines.SplitDwarf:
            continue
        assert at.max() < len(files)
        assert all(0 <= file < len(paths) for file in files)
        assert (outers < np.arange(len(outers))).all()
