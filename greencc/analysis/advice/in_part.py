"""Findings for a part of a run.

Rules compare joules with counts, which cannot be cut by time. So they judge the whole run, and
each finding then keeps the share of its code's energy that fell in the part.
"""

from collections import defaultdict
from dataclasses import replace
from functools import cached_property

from greencc.analysis.advice.evidence.allocations import ROLES
from greencc.analysis.advice.evidence.whole import LEAST_SHARE, Evidence
from greencc.analysis.advice.finding import Finding, Place, Reach, Stake
from greencc.analysis.advice.ranking import Advice, advise, on_sampling, rank
from greencc.base.notices import Notice
from greencc.profile.calls import Line, frame_joules, frame_parents, inclusive_joules, outermost
from greencc.profile.model import Profile, Run

_WHOLE_EVIDENCE = Notice(
    "part-whole-evidence",
    "The evidence and its counts cover the whole run. A finding's joules are scaled by the share "
    "of its code's energy that fell in this part",
)


def advise_on_part(profile: Profile, whole: Run, part: Run) -> Advice:
    """Return the findings of the whole run, scaled to their energy in a part of it."""
    samples = sum(function.samples for function in part.functions)
    # Less than a sample's worth cannot be seen, and would make all the code hot.
    least_joules = max(LEAST_SHARE, 1 / (samples or 1)) * part.totals.program_joules
    advice = advise(profile, whole, least_joules)
    in_whole, in_part = _Energy(whole), _Energy(part)
    scaled = []
    for kind, finding in advice.findings:
        joules = finding.joules * _share(finding, in_whole, in_part)
        if joules > 0 and joules >= least_joules:
            scaled.append((kind._replace(basis=Stake.ESTIMATED), replace(finding, joules=joules)))
    notices = [notice for notice in advice.notices if notice.code != "few-samples"]
    notices += on_sampling(Evidence(part)) + [_WHOLE_EVIDENCE] * bool(scaled)
    return replace(advice, run=part, findings=rank(scaled), notices=notices)


def _share(finding: Finding, whole: "_Energy", part: "_Energy") -> float:
    """A line may have no energy of its own, and then goes by its function."""
    shares, places = [], finding.calls or [(finding.place, 1)]
    for place, times in places:
        has_energy = whole.within(finding.reach, place) > 0
        before, after = (
            its.within(finding.reach, place) if has_energy else its.inclusive[place.function]
            for its in (whole, part)
        )
        shares.append(times * min(after / (before or 1), 1))
    return sum(shares) / (sum(times for _, times in places) or 1)


class _Energy:
    def __init__(self, run: Run) -> None:
        self._run = run

    def within(self, reach: Reach, place: Place) -> float:
        run = self._run
        if reach == Reach.ALLOCATOR:
            return sum(use.joules for use in Evidence(run).library.uses(*ROLES))
        if reach == Reach.BINARY:
            binary = run.functions[place.function].object
            return sum(function.joules for function in run.functions if function.object == binary)
        return self._lines.get((place.file, place.line), 0.0)

    @cached_property
    def inclusive(self) -> list[float]:
        pairs = zip(inclusive_joules(self._run).tolist(), self._run.functions, strict=True)
        return [joules or function.joules for joules, function in pairs]

    @cached_property
    def _lines(self) -> dict[Line, float]:
        """The user's lines, each with all that it called."""
        run, found = self._run, defaultdict[Line, float](float)
        code = run.instructions.take(run.instructions.column("joules") > 0)
        for file, line, joules in zip(
            *map(code.values, ("user_file", "user_line", "joules")), strict=True
        ):
            found[file, line] += joules
        lines = [(frame.file or "", frame.line) for frame in run.frames]
        first = outermost(frame_parents(run), lines)
        for line, joules, is_first in zip(lines, frame_joules(run), first, strict=True):
            found[line] += joules * is_first
        return found
