"""Disassembly by columns gives what capstone does one function at a time."""

import numpy as np

from greencc.binary.binary import Binary
from greencc.binary.costs import load_costs
from greencc.binary.disassembly import Disassembly


def test_remembered_bytes_and_moved_targets_give_capstones_own_text():
    with open("/proc/self/maps") as maps:
        elf = Binary(next(line.split()[-1] for line in maps if "/libc.so" in line)).elf
    text = elf.sections[".text"]
    # These overlap, start inside instructions and end in them.
    starts = np.arange(text.address, text.address + min(text.size, 60_000), 800)
    code, cost = (
        Disassembly(elf, starts, np.full(len(starts), 1001)),
        load_costs(elf.isa).picojoules,
    )
    for function, start in enumerate(starts.tolist()):
        rows = code.rows(slice(*code.first[function : function + 2]))
        expected = list(code.isa.decode(elf.read(start, 1001), start))
        assert [(row.address, row.size, row.mnemonic, row.operands) for row in rows] == expected
        assert [row.picojoules for row in rows] == [cost(*its[2:]) for its in expected]
        targets = code.target[code.first[function] : code.first[function + 1]].tolist()
        for row, target in zip(rows, targets, strict=True):
            assert code.isa.transfer(row.mnemonic, row.operands)[1] in (None, target % 2**64)
