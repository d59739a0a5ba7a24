"""A line whose simulated cost is mostly mispredicted branches."""

from collections.abc import Iterator

from greencc.analysis.advice.evidence.simulated import lines_that_suffer
from greencc.analysis.advice.evidence.whole import Evidence
from greencc.analysis.advice.finding import Finding
from greencc.base.words import count


def find(evidence: Evidence) -> Iterator[Finding]:
    for place, joules, rows in lines_that_suffer(evidence, lambda row: row.misprediction_joules):
        instructions = round(sum(row.instructions for row in rows))
        wrong = round(sum(row.mispredictions for row in rows))
        yield Finding(
            place,
            joules,
            f"{count(instructions)} instructions take {count(wrong)} simulated mispredictions",
            "Compute the result without a branch, look it up in a table, or sort the data so that "
            "like cases come together",
            {"instructions": instructions, "mispredictions": wrong},
        )
