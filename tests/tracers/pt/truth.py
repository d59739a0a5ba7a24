"""What the tests of Intel PT share."""

import contextlib
import io
from collections import Counter
from pathlib import Path

from greencc.commands import dispatch
from greencc.profile.store import read_profile
from tests.support.commands import assert_adds_up, report


def imported(path, *options):
    """`greencc import` in this process, and the JSON report, in which every joule adds up."""
    arguments = ["import", str(path), "-qo", "profile.greencc", *map(str, options)]
    assert dispatch(arguments, ["import"]) == 0
    document = report()
    assert_adds_up(document)
    return document


def refusal(path, *options):
    with contextlib.redirect_stderr(io.StringIO()) as stderr:
        status = dispatch(["import", str(path), "-o", "profile.greencc", *options], ["import"])
    assert status == 2
    assert not Path("profile.greencc").exists()
    (line,) = stderr.getvalue().splitlines()
    return line


def assert_counts(counts: Counter, column="count", cut_short=2):
    """Each block's count is its first instruction's in the log, and blocks hold all that ran."""
    (run,) = read_profile(Path("profile.greencc")).runs

    names = [Path(file.path).name for file in run.objects]

    def place(block, address):
        return names[run.functions[block.function].object], address

    files = {name for name, _ in counts}
    ours = [block for block in run.blocks if place(block, 0)[0] in files]
    blocks = [block for block in ours if getattr(block, column)]
    found = {place(block, block.address): getattr(block, column) for block in blocks}
    wrong = {key: (count, counts[key]) for key, count in found.items() if count != counts[key]}
    assert not wrong, wrong
    assert sum(name.startswith("libc.so") for name, _ in found) > 100

    # A thread starts and ends in mid-block, after a system call. Elsewhere blocks run whole.
    uneven, listed = set(), set()
    for instruction in run.instructions:
        block = run.blocks[instruction.block]
        listed.add(place(block, instruction.address))
        at = place(block, instruction.address)
        if at[0] in files and counts[at] != (getattr(block, column) or 0):
            uneven.add(block.id)
    assert listed >= counts.keys()
    assert len(uneven) <= cut_short
