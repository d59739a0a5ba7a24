"""A line whose simulated cost is mostly cache misses."""

from collections.abc import Iterator

from greencc.analysis.advice.evidence.simulated import lines_that_suffer
from greencc.analysis.advice.evidence.whole import Evidence
from greencc.analysis.advice.finding import Finding
from greencc.base.words import count


def find(evidence: Evidence) -> Iterator[Finding]:
    for place, joules, rows in lines_that_suffer(evidence, lambda row: row.miss_joules):
        instructions = round(sum(row.instructions for row in rows))
        first = round(sum(row.l1_misses for row in rows))
        last = round(sum(row.last_level_misses for row in rows))
        yield Finding(
            place,
            joules,
            f"{count(instructions)} instructions take {count(first)} simulated misses in the "
            f"first cache, and {count(last)} in the last",
            "Visit the data in the order that it is stored, make it smaller, or work on one "
            "cache-sized block at a time",
            {"instructions": instructions, "l1_misses": first, "last_level_misses": last},
        )
