"""What `diff` and `gate` tell a person, as paragraphs and tables that any layout can take."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from greencc.analysis.gate.changes import Amount, Change, Presence
from greencc.analysis.gate.checks import COUNTS, DRIFT, ENERGY, LIBRARIES, Check
from greencc.analysis.gate.judgement import Decision, Judgement
from greencc.base.statistics import ALPHA, Verdict
from greencc.base.words import listed, quantity, short_name
from greencc.reports.cells import amount, place

_LABELS = {COUNTS: "Counted", LIBRARIES: "Libraries", ENERGY: "Energy"}
_RANKS: dict[str, int] = {Verdict.FAIL: 0, Verdict.NOT_COMPARABLE: 1, Verdict.UNSURE: 2}
_RANKS |= {Verdict.PASS: 4, Verdict.NO_LIMIT: 4}
_NAME_CELLS = 60
_MOST_DETAILED = 10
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


@dataclass(frozen=True)
class Checks:
    """For each check: before, after, change, label and what it found."""

    rows: list[list[str]]


Part = Heading | Checks | Table | str


def describe(decision: Decision, top: int | None) -> Iterator[Part]:
    yield Heading(_headline(decision), decision.verdict)
    compared = [found for found in decision.judgements if found.checks]
    if decision.by_test:
        yield _tests(decision.judgements)
        failed = [found for found in compared if found.verdict == Verdict.FAIL]
        changed = [f for f in compared if f.verdict == Verdict.NO_LIMIT and f.checks[0].change]
        detailed = sorted(failed or changed, key=_urgency)[:_MOST_DETAILED]
        for found in detailed:
            yield Heading(f"{found.name}: {_finding(found)}", found.verdict)
            yield from _details(found, top)
        yield from _grouped([f for f in compared if f not in detailed], _unjudged)
    else:
        yield from _details(compared[0], top)
    yield from _grouped(compared, _warnings) if decision.by_test else _warnings(compared[0])
    yield from (f"Warning: {warning}" for warning in decision.warnings)
    yield from _legend(decision, compared)


def _headline(decision: Decision) -> str:
    if not decision.by_test:
        return _finding(decision.judgements[0])
    tally = Counter(found.verdict for found in sorted(decision.judgements, key=_urgency))
    counts = ", ".join(f"{number} {verdict}" for verdict, number in tally.items())
    return f"{decision.verdict.capitalize()}. Tests: {counts}"


def _finding(found: Judgement) -> str:
    counts = found.checks[0]
    counted = "no counts" if counts.change is None else f"counted energy {_percent(counts.change)}"
    if found.limit is None:
        return f"{counted.capitalize()}, with no limit set"
    limit = f"the limit of {found.limit * 100:g}%"
    if found.verdict == Verdict.NOT_COMPARABLE:
        return f"Not comparable: {found.mismatches[0]}"
    if found.verdict == Verdict.UNSURE:
        return f"Unsure: {counted}, and these runs cannot tell whether {limit} is passed"
    if not (check := found.failed_check()):
        return f"Pass: {counted}, with {limit}"
    what = {COUNTS: "counted energy", LIBRARIES: "library energy"}.get(check.name, "energy")
    words = f"Fail: {what} {_percent(check.change)}, past {limit}"
    if cause := found.cause():
        name, where = short_name(cause.name or "", _NAME_CELLS), place(cause.file, cause.line)
        words += f", most in {name} ({where})" if name else f", most at {where}"
    return words


def _details(found: Judgement, top: int | None) -> Iterator[Part]:
    yield Checks([_check_row(found, check) for check in found.checks])
    counts, _, energy = found.checks
    for kind, rows in (("function", found.functions), ("line", found.lines)):
        shown = [row for row in rows if row.counted.clear or (row.status and counts.exact)]
        title = f"Counted energy by {kind}"
        yield from _table(title, shown, lambda row: row.counted, counts.whole_joules, top)
    if energy.change is not None:
        least, cause = _WORTH_A_ROW * energy.whole_joules, found.cause()
        shown = [
            row
            for row in sorted(found.lines, key=lambda row: -abs(row.apportioned.change))
            if row is cause or (row.apportioned.clear and abs(row.apportioned.change) > least)
        ]
        title = "Apportioned energy by line, with the libraries that it called"
        yield from _table(title, shown, lambda row: row.apportioned, energy.whole_joules, top)
    if counts.interval and not counts.exact and found.functions:
        noisiest = max(found.functions, key=lambda row: row.counted.error)
        yield (
            f"Counts vary between repeats, most in {short_name(noisiest.name or '', _NAME_CELLS)}. "
            "A fixed seed, --no-aslr or more repeats would narrow the interval."
        )


def _check_row(found: Judgement, check: Check) -> list[str]:
    if check.interval is None:
        words = f"not judged: {check.doubt}"
    else:
        low, high = map(_percent, check.interval)
        words = "exact" if check.exact else f"{low} to {high}"
        if check.exact and found.repeats == (1, 1):
            words = "exact for these two runs; repeats would show whether the path varies"
        if verdict := found.verdicts.get(check.name):
            words = f"{verdict}: {words}"
    before, after = amount(check.before_joules), amount(check.after_joules)
    return [before, after, _percent(check.change), _LABELS[check.name], words]


def _table(
    title: str,
    changes: list[Change],
    amount_of: Callable[[Change], Amount],
    whole: float,
    top: int | None,
) -> Iterator[Part]:
    rows, sizes = [], []
    for change in changes[:top]:
        joules, where = amount_of(change), place(change.file, change.line)
        figures = [
            "+" * (joules.change > 0) + amount(joules.change),
            _percent(joules.change / whole if whole else None),
            amount(joules.before),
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
        yield Table(title + more, ["Change", "Of total", "Before", *names], rows, sizes)


def _tests(judgements: list[Judgement]) -> Table:
    rows, sizes = [], []
    for found in sorted(judgements, key=_urgency):
        changes = [check.change for check in found.checks] or [None] * len(_LABELS)
        limit = "-" if found.limit is None else f"{found.limit * 100:g}%"
        rows.append([_percent(changes[0]), _percent(changes[-1]), limit, found.name, found.verdict])
        sizes.append(abs(changes[0] or 0))
    return Table("Change by test", ["Counted", "Energy", "Limit", "Test", "Verdict"], rows, sizes)


def _urgency(found: Judgement) -> tuple[int, float]:
    """Return a sort key by which tests that need no attention come last."""
    rank = _RANKS.get(found.verdict, 3)
    return rank, -abs(found.checks[0].change or 0) if found.checks else 0


def _unjudged(found: Judgement) -> Iterator[str]:
    for check in found.checks:
        if check.doubt:
            yield f"{_LABELS[check.name]} not judged: {check.doubt}."
        elif check.name == COUNTS and not check.exact:
            yield "Counts vary between repeats, so their interval decides."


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
        "Counted joules are instruction counts weighted by fixed costs, not a measurement.",
        f"Energy is the program's part of a {bases} total, and Libraries its uncounted share.",
    ]
    if any(check.interval and not check.exact for found in compared for check in found.checks):
        words.append(f"A check fails only if its whole {1 - ALPHA:.0%} interval is past the limit.")
    if any(found.checks[-1].interval and not found.interleaved for found in compared):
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
