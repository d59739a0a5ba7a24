"""Reads from an instruction's text what it calls or jumps to."""

import re
from collections.abc import Callable

from greencc.profile.model import Block, Import, Instruction, Run

_BRANCH = re.compile(r"(?:(?:notrack|bnd) )?(?:call|j\w+|bl?|b\.\w+|[ct]bn?z) (.*)")
_ADDRESS = re.compile(r"(?:.*, )?#?(0x[0-9a-f]+)")
_SLOT = re.compile(r"qword ptr \[rip ([+-]) (\w+)\]")


def import_finder(run: Run) -> Callable[[Block, Instruction], Import | None]:
    """Return a look-up of what an instruction reaches through a PLT stub or a GOT slot."""
    imports = {(row.object, row.address): row for row in run.imports}

    def find(block: Block, instruction: Instruction) -> Import | None:
        owner = run.functions[block.function].object
        if owner is None or not (branch := _BRANCH.fullmatch(instruction.text)):
            return None
        if slot := _SLOT.fullmatch(branch[1]):  # a branch ends its block, so rip is that end
            return imports.get((owner, block.address + block.size + int(slot[1] + slot[2], 0)))
        stub = _ADDRESS.fullmatch(branch[1])
        return imports.get((owner, int(stub[1], 16))) if stub else None

    return find
