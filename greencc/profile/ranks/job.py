"""Checks that some profiles are the ranks of one job."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from greencc.base.errors import BadInput
from greencc.base.notices import Notice
from greencc.profile.combine import distinct_warnings
from greencc.profile.model import Profile, Run
from greencc.profile.ranks.spans import TimeSpan, spans_of
from greencc.tracers.request import Tracing


@dataclass(frozen=True)
class Rank:
    number: int
    path: Path
    profile: Profile

    @property
    def run(self) -> Run:
        return self.profile.runs[0]

    @property
    def host(self) -> str:
        return self.profile.machine.host or ""


def as_ranks(profiles: Sequence[tuple[Path, Profile]]) -> list[Rank]:
    """In order of rank. Processes that no launcher numbered take the order given."""
    ranks = []
    for position, (path, profile) in enumerate(profiles):
        if profile.ranks:
            raise BadInput(f"{path} is already merged", "name only the ranks' own profiles")
        if len(profile.runs) > 1:
            raise BadInput(
                f"{path} holds {len(profile.runs)} repeats, which ranks do not make in step",
                "repeat the whole job in place of --repeat",
            )
        number = profile.machine.rank
        ranks.append(Rank(position if number is None else number, path, profile))
    _require_same(ranks, _job, "name the profiles of one job")
    _require_same(ranks, _meter, "record every rank with the same --meter")
    _require_same(ranks, _tracer, "record every rank with the same --tracer")
    _require_distinct(ranks)
    return sorted(ranks, key=lambda rank: rank.number)


def _job(profile: Profile) -> str:
    if profile.machine.rank is None:
        return "no rank"
    job = profile.machine.job_id
    return f"a rank of job {job}" if job else "a rank of a job with no id"


def _meter(profile: Profile) -> str:
    if model := profile.model:
        return f"modelled from {model.input}" + (f" as {model.tenancy}" if model.tenancy else "")
    return f"measured by {profile.meter} over {' + '.join(profile.domains)}"


def _tracer(profile: Profile) -> str:
    return "not traced" if profile.tracer == Tracing.NONE else "traced"


def _require_same(ranks: Sequence[Rank], describe: Callable[[Profile], str], remedy: str) -> None:
    first = describe(ranks[0].profile)
    for rank in ranks:
        if (other := describe(rank.profile)) != first:
            raise BadInput(f"{ranks[0].path} is {first}, but {rank.path} is {other}", remedy)


def _require_distinct(ranks: Sequence[Rank]) -> None:
    seen: dict[str, Rank] = {}
    for rank in ranks:
        name = f"rank {rank.number}"
        if rank.profile.machine.rank is None:
            name = f"the run on {rank.host} at {rank.run.totals.started_at}"
        if (earlier := seen.setdefault(name, rank)) is not rank:
            raise BadInput(f"{earlier.path} and {rank.path} are both {name}", "leave one out")


def job_warnings(ranks: Sequence[Rank]) -> Iterator[Notice]:
    """The ranks' own warnings, once each, and what is amiss with them as a set."""
    yield from distinct_warnings(rank.profile for rank in ranks)
    size = max(ranks[-1].number + 1, ranks[0].profile.machine.ranks or 0)
    if missing := set(range(size)) - {rank.number for rank in ranks}:
        yield Notice(
            "ranks-missing",
            f"There is no profile of {_as_ranges(missing)}, whose energy is left out or booked to "
            "other processes",
            "Name every rank's profile",
        )
    if failed := [rank.number for rank in ranks if rank.run.totals.exit_code]:
        yield Notice(
            "ranks-failed",
            f"The job failed in {_as_ranges(failed)}, so this may be only a part of its work",
        )
    lives = [TimeSpan(spans[0].start, spans[-1].end) for spans in (spans_of(r.run) for r in ranks)]
    if max(life.start for life in lives) > min(life.end for life in lives):
        yield Notice(
            "ranks-apart",
            "The ranks were never all running at once, so some profiles may be left from another "
            "launch",
            "Check their start times with `greencc report --by rank --format csv`",
        )


def _as_ranges(numbers: Iterable[int]) -> str:
    """Return words such as "ranks 1, 4-7"."""
    ordered = sorted(numbers)
    streaks = (
        [number for _, number in streak]
        for _, streak in groupby(enumerate(ordered), lambda pair: pair[1] - pair[0])
    )
    text = ", ".join(f"{s[0]}-{s[-1]}" if len(s) > 1 else str(s[0]) for s in streaks)
    return f"rank{'s' * (len(ordered) > 1)} {text}"
