"""The user's lines whose simulated cost is mostly of one kind."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from greencc.analysis.advice.evidence.whole import Evidence
from greencc.analysis.advice.finding import Place
from greencc.profile.model import SimulatedCost

_LEAST_SHARE_OF_LINE = 0.5


def lines_that_suffer(
    evidence: Evidence, joules_of: Callable[[SimulatedCost], float]
) -> Iterator[tuple[Place, float, list[SimulatedCost]]]:
    """Yield each such line with the joules at stake, and its rows.

    The simulation has no prefetcher and a simple branch predictor, so it only divides the energy
    that the function took in the native run.
    """
    hot = {function.id for function in evidence.hot_functions}
    lines: dict[Place, list[SimulatedCost]] = defaultdict(list)
    for row in evidence.run.simulated:
        if row.function in hot and row.user_file and not row.called:
            lines[Place(row.function, row.user_file, row.user_line)].append(row)
    for place, rows in lines.items():
        function, part = evidence.run.functions[place.function], sum(map(joules_of, rows))
        if part and part >= sum(row.counted_joules for row in rows) * _LEAST_SHARE_OF_LINE:
            yield place, function.joules * part / (function.counted_joules or part), rows
