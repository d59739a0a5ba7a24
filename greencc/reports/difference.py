"""What `diff` and `gate` tell a person, as paragraphs and tables that any layout can take."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from greencc.analysis.gate.changes import Amount, Change, ChangeRows, Presence
from greencc.analysis.gate.checks import COUNTS, DRIFT, ENERGY, LIBRARIES, SIMULATED, Check
from greencc.analysis.gate.judgement import ITERATION, Decision, Judgement
from greencc.base.names import short_name
from greencc.base.statistics import ALPHA, Direction, Verdict
from greencc.base.words import listed, quantity
from greencc.reports.cells import amount, place

LABELS = {ENERGY: "Timed runs", SIMULATED: "Simulation", COUNTS: "Counts", LIBRARIES: "Libraries"}
_BY = {
    ENERGY: "timed runs",
    SIMULATED: "simulation",
    COUNTS: "counts",
    LIBRARIES: "samples in libraries",
}
_RANKS: dict[str, int] = {Verdict.FAIL: 0, Verdict.NOT_COMPARABLE: 1, Verdict.UNSURE: 2}
_RANKS |= {Verdict.PASS: 4, Verdict.NO_LIMIT: 4}
_MOVED = (Direction.WORSE, Direction.BETTER)
_NAME_CELLS = 60
_MOST_DETAILED = 10
_WORTH_A_COUNTED_ROW = 0.0005  # of a simulation, in which start-up varies a little
_WORTH_A_ROW = 0.02  # of the program's energy, for an apportioned change


@dataclass(frozen=True)
class Heading:
    text: str
    verdict: Verdict | Presence


@dataclass(frozen=True)
class Table:
    """Rows of figures that end in a name and a place. `sizes` gives the length of each bar."""

    title: str
    headings: list[str]
    rows: list[list[str]]
    sizes: list[float]
    changes: Sequence[Change] = ()
    """What each row is about, if that is a function or a line."""


@dataclass(frozen=True)
class Checks:
    """For each check: before, after, change, label and what it found. A test's tables follow it."""

    test: str
    rows: list[list[str]]


Part = Heading | Checks | Table | str


def describe(decision: Decision, top: int | None) -> Iterator[Part]:
    yield Heading(_headline(decision), decision.verdict)
    compared = [found for found in decision.judgements if found.checks]
    if decision.by_test:
        yield _tests(decision.judgements)
        failed = [found for found in compared if found.verdict == Verdict.FAIL]
        changed = [
            f for f in compared if f.verdict == Verdict.NO_LIMIT and f.ruling.direction in _MOVED
        ]
        detailed = sorted(failed or changed, key=urgency)[:_MOST_DETAILED]
        for found in detailed:
            yield Heading(f"{found.name}: {finding(found)}", found.verdict)
            yield from _details(found, top)
        yield from _grouped([f for f in compared if f not in detailed], _unjudged)
    else:
        yield from _details(compared[0], top)
    yield from _grouped(compared, _warnings) if decision.by_test else _warnings(compared[0])
    yield from (f"Warning: {warning}" for warning in decision.warnings)
    yield from _legend(decision, compared)


def _headline(decision: Decision) -> str:
    if not decision.by_test:
        return finding(decision.judgements[0])
    tally = Counter(found.verdict for found in sorted(decision.judgements, key=urgency))
    counts = ", ".join(f"{number} {verdict}" for verdict, number in tally.items())
    return f"{decision.verdict.capitalize()}. Tests: {counts}"


def finding(found: Judgement) -> str:
    """Return a judgement in one line."""
    ruling, limit = found.ruling, f"the limit of {(found.limit or 0) * 100:g}%"
    if found.verdict == Verdict.NOT_COMPARABLE:
        return f"Not comparable: {found.mismatches[0]}"
    change = "energy cannot be compared"
    if ruling.change is not None and ruling.evidence:
        per = f" per {_unit(found)}" if found.unit else ""
        figures = " to ".join(_figures(found, ruling.change))
        change = f"energy{per} {_percent(ruling.change)} ({figures}) by {_BY[ruling.evidence]}"
    if ruling.direction == Direction.BETTER:
        change = f"a saving, {change}"
    if found.limit is None and ruling.reason:
        return f"Unsure: {change}, but {ruling.reason}; no limit is set"
    if found.limit is None:
        return f"{change[0].upper()}{change[1:]}, with no limit set"
    if found.verdict == Verdict.UNSURE:
        doubt = f"but {ruling.reason}" if ruling.reason else f"which may or may not pass {limit}"
        return f"Unsure: {change}, {doubt}"
    if found.verdict == Verdict.PASS:
        if ruling.interval and ruling.interval[1] > found.limit:
            return f"Pass: {change}, under the floor"
        return f"Pass: {change}" + f", within {limit}" * (ruling.direction != Direction.BETTER)
    words = f"Fail: {change}, past {limit}"
    if cause := found.cause():
        name, where = short_name(cause.name or "", _NAME_CELLS), place(cause.file, cause.line)
        words += f", most in {name} ({where})" if name and where else f", most in {name or where}"
        words += " and what it calls" * cause.inclusive
    return words


def _unit(found: Judgement) -> str:
    return ITERATION if found.unit == ITERATION else f"call or entry of {found.unit}"


def _figures(found: Judgement, change: float | None) -> list[str]:
    """Return the base's energy and what a change makes of it, in enough digits to show it."""
    if change is None:
        return ["-", "-"]
    digits = 3 if abs(change) > 0.2 else 4 if abs(change) > 0.02 else 5
    return [quantity(found.total_joules * factor, "J", digits) for factor in (1, 1 + change)]


def _details(found: Judgement, top: int | None) -> Iterator[Part]:
    checks, counts = found.checks, found.counts
    # A simulation covers all that counts and samples of libraries do.
    hidden = (
        (COUNTS, LIBRARIES)
        if found.unit == ITERATION or (counts.name == SIMULATED and counts.interval)
        else ()
    )
    yield Checks(
        found.name,
        [
            _check_row(found, checks[name])
            for name in LABELS
            if name in checks and name not in hidden
        ],
    )
    cause = found.cause()
    if cause and cause.inclusive:
        where = place(cause.file, cause.line)
        yield f"The rise passes through {where}, which was edited. The tables show where it lands."
        cause = None
    tables = [_counted_tables(found, top), _timed_table(found, cause, top)]
    # The evidence that decided comes first, since the other may point the opposite way.
    for parts in tables[:: -1 if found.ruling.evidence in (ENERGY, LIBRARIES) else 1]:
        yield from parts
    if counts.name == COUNTS and counts.interval and not counts.exact and found.functions:
        noisiest = found.functions[int(found.functions.counted.error.argmax())]
        yield (
            f"Counts vary between repeats, most in {short_name(noisiest.name or '', _NAME_CELLS)}. "
            "A fixed seed, --no-aslr or more repeats would narrow the interval."
        )
    yield from _blind_spots(found)


def _counted_tables(found: Judgement, top: int | None) -> Iterator[Part]:
    counts, total = found.counts, found.total_joules
    for kind, rows in (("function", found.functions), ("line", found.lines)):
        shown: Sequence[Change] = rows.take(counts_changed(counts, rows))
        title = f"{LABELS[counts.name]}, by {kind}"
        title += ", with the libraries that it called" * (
            kind == "line" and counts.name == SIMULATED
        )
        if counts.whole_joules:
            yield from _table(
                title, shown, lambda row: row.counted, counts.whole_joules, total, top
            )


def _timed_table(found: Judgement, cause: Change | None, top: int | None) -> Iterator[Part]:
    total = found.total_joules
    if found.checks[ENERGY].interval:
        joules = found.lines.apportioned
        notable = joules.clear & (abs(joules.change) > _WORTH_A_ROW * total)
        if cause:
            for at in np.flatnonzero(joules.change == cause.apportioned.change).tolist():
                notable[at] |= (found.lines[at].file, found.lines[at].line) == (
                    cause.file,
                    cause.line,
                )
        shown = sorted(found.lines.take(notable), key=lambda row: -abs(row.apportioned.change))
        title = "Timed runs, by line, with the libraries that it called"
        yield from _table(title, shown, lambda row: row.apportioned, total, total, top)


def counts_changed(counts: Check, rows: ChangeRows) -> np.ndarray:
    """Return, for each function or line, whether its counts changed by enough to be shown."""
    least = _WORTH_A_COUNTED_ROW * counts.whole_joules * (counts.name == SIMULATED)
    notable: np.ndarray = rows.counted.clear | ((rows.status > 0) & counts.exact)
    notable &= abs(rows.counted.change) >= least
    return notable


def _blind_spots(found: Judgement) -> Iterator[str]:
    if found.ruling.reason and found.verdict not in (Verdict.UNSURE, Verdict.NO_LIMIT):
        yield f"Not judged: {found.ruling.reason}."
    if found.ruling.evidence == COUNTS:
        share = found.checks[COUNTS].covered_share
        covered = "an unknown share" if share is None else f"{share:.0%}"
        yield (
            f"Counts cover {covered} of the energy. They do not see cache misses, or small changes "
            "in libraries and the kernel; a simulation does."
        )


def _check_row(found: Judgement, check: Check) -> list[str]:
    if check.interval is None:
        words = f"not judged: {check.doubt}"
    elif (ends := list(map(_percent, check.interval)))[0] != ends[1]:
        words = " to ".join(ends)
    elif check.name == SIMULATED:
        words = "does not depend on load"
    elif found.repeats == (1, 1):
        words = "exact for these two runs; repeats would show whether the path varies"
    else:
        words = "exact"
    if check.name == ENERGY and found.repeats and check.interval:
        words += f", from {min(found.repeats)} runs a side"
    return [*_figures(found, check.change), _percent(check.change), LABELS[check.name], words]


def _table(
    title: str,
    changes: Sequence[Change],
    amount_of: Callable[[Change], Amount],
    whole: float,
    total: float,
    top: int | None,
) -> Iterator[Part]:
    """The amounts are parts of `whole`, and are shown as the same parts of `total`."""
    rows, sizes = [], []
    for change in changes[:top]:
        joules, where = amount_of(change), place(change.file, change.line)
        figures = [
            "+" * (joules.change > 0) + amount(joules.change / whole * total),
            _percent(joules.change / whole),
            amount(joules.before / whole * total),
        ]
        moved = change.line_before not in (None, change.line)
        note = change.status or (f"was line {change.line_before}" if moved else "")
        if change.name:
            rows.append([*figures, change.name, f"{where} {change.status or ''}".strip()])
        else:
            rows.append([*figures, where, note])
        sizes.append(abs(joules.change))
    if rows:
        names = ["Function", "Source"] if changes[0].name else ["Line", ""]
        more = f", the largest {len(rows)} of {len(changes):,}" * (len(rows) < len(changes))
        yield Table(
            title + more, ["Change", "Of total", "Before", *names], rows, sizes, changes[:top]
        )


def _tests(judgements: list[Judgement]) -> Table:
    rows, sizes = [], []
    for found in sorted(judgements, key=urgency):
        ruling, limit = found.ruling, "-" if found.limit is None else f"{found.limit * 100:g}%"
        verdict = f"{found.verdict}" + ", a saving" * (ruling.direction == Direction.BETTER)
        figures = _figures(found, ruling.change) if found.checks else ["-", "-"]
        by = _BY.get(ruling.evidence or "", "-")
        rows.append([_percent(ruling.change), *figures, by, limit, found.name, verdict])
        sizes.append(abs(ruling.change or 0))
    per = ", per iteration" * any(found.unit == ITERATION for found in judgements)
    headings = ["Change", "Before", "After", "By", "Limit", "Test", "Verdict"]
    return Table(f"Energy by test{per}", headings, rows, sizes)


def urgency(found: Judgement) -> tuple[int, float]:
    """Return a sort key by which tests that need no attention come last."""
    rank = _RANKS.get(found.verdict, 3)
    return rank, -abs(found.ruling.change or 0)


def _unjudged(found: Judgement) -> Iterator[str]:
    if found.verdict == Verdict.UNSURE and found.ruling.reason:
        yield f"Unsure, since {found.ruling.reason}."
    for name in (ENERGY, found.counts.name) if found.unit != ITERATION else (ENERGY,):
        if doubt := found.checks[name].doubt:
            yield f"{LABELS[name]} not judged: {doubt}."
    if found.ruling.evidence == COUNTS:
        yield "Counts do not see cache misses, or small changes in libraries and the kernel."


def _warnings(found: Judgement) -> Iterator[str]:
    yield from (f"Warning: {mismatch}." for mismatch in found.mismatches)
    yield from (f"Warning: {warning}" for warning in found.warnings)


def _grouped(
    judgements: list[Judgement], say: Callable[[Judgement], Iterator[str]]
) -> Iterator[str]:
    """Yield each sentence once, with the names of the tests that it is about."""
    tests: dict[str, list[str]] = {}
    for found in judgements:
        for sentence in say(found):
            tests.setdefault(sentence, []).append(found.name)
    for sentence, names in tests.items():
        yield f"{sentence} ({listed(names)})"


def _legend(decision: Decision, compared: list[Judgement]) -> Iterator[str]:
    if not compared:
        return
    bases = " and ".join(sorted({found.basis or "" for found in compared}))
    words = [
        f"Energy is the program's part of a {bases} total, and every change is a fraction of it.",
        f"A rise fails only if its whole {1 - ALPHA:.0%} interval is past the limit.",
    ]
    if any(found.counts.change is not None for found in compared):
        words.append(
            "Figures from counts or a simulation are instructions weighted by fixed costs and "
            "scaled to that total, not a measurement."
        )
    if any(found.checks[ENERGY].interval and not found.interleaved for found in compared):
        words.append(
            "The two sides did not take turns, so these intervals allow for the machine changing "
            f"speed {DRIFT:g}-fold; `greencc gate` narrows them."
        )
    if floor := decision.policy.floor_joules:
        words.append(f"A rise of under {quantity(floor, 'J')} never fails.")
    if decision.policy.exclude:
        words.append(f"Excluded: {', '.join(decision.policy.exclude)}.")
    yield " ".join(words)


def _percent(fraction: float | None) -> str:
    if fraction is None:
        return "-"
    return f"{fraction:+.{2 if abs(fraction) < 0.1 else 1 if abs(fraction) < 1 else 0}%}"
