"""The link report's estimate of an edit to Lua, beside the exact counts of a run after it.

Each edit is made after a run without it, and undone after a run with it. The exact change is that
of the whole program's counted cost, as a part of the cost of the function that the report names.
An estimate that removes calls is of that function with those calls, so it is a little smaller.
"""

import argparse
from pathlib import Path

from benchmarks.commands import print_table
from benchmarks.edited_lua import EDITS, NO_EDIT, Edit, EditedLua
from greencc.analysis.estimate.targets import estimate
from greencc.binary.binary import Binary
from greencc.profile.store import read_profile
from greencc.reports.link import LINK_CODE_BYTES


def counted_joules(profile: Path) -> dict[str, float]:
    functions = read_profile(profile, ["objects", "functions"]).runs[0].functions
    return {each.name: each.counted_joules for each in functions if each.counted_joules}


def judge(lua: EditedLua, recorded: Edit, built: Edit) -> list[str]:
    before, after = (counted_joules(lua.profile(edit)) for edit in (recorded, built))
    lua.make_last_run(recorded)
    lua.link(built)
    run = estimate("lua", Binary(str(lua.binary)), (), None, LINK_CODE_BYTES).last_run
    assert run
    exact = sum(after.values()) - sum(before.values())
    if not run.changes:
        return ["nothing", "", f"{exact / sum(before.values()):+.2%} of Lua"]
    names, figures = [], []
    for change in run.changes:
        names.append(f"`{change.function}`, {Path(change.file or '').name}:{change.line}")
        figure = "?" if change.fraction is None else f"{change.fraction:+.1%}"
        if change.high_fraction and change.high_fraction - (change.low_fraction or 0) > 0.001:
            figure += f" ({change.low_fraction:+.1%} to {change.high_fraction:+.1%})"
        figures.append(" ".join([figure, *change.doubts]))
    return ["; ".join(names), "; ".join(figures), f"{exact / before[run.changes[0].function]:+.1%}"]


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    lua = EditedLua()
    rows = []
    for edit in EDITS:
        rows.append([edit.name, *judge(lua, NO_EDIT, edit)])
        rows.append(["Undone", *judge(lua, edit, NO_EDIT)])
    print_table(["Edit", "Reported", "Estimate", "Exact"], rows)


if __name__ == "__main__":
    main()
