"""Finds the files, functions and lines of one build in another, from the profiles alone."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Set
from difflib import SequenceMatcher
from functools import partial
from typing import TypeVar

import numpy as np

from greencc.analysis.gate.costs import Costs, Symbol
from greencc.analysis.gate.lines import Index, has_number
from greencc.analysis.gate.signatures import bare_name, parameters
from greencc.binary.instructions import INCIDENTAL_MNEMONICS
from greencc.profile.calls import Line
from greencc.profile.columns import NONE

_Item = TypeVar("_Item", bound=Hashable)
_Outline = dict[int, tuple[str, ...]]
"""The operations on each line of a file that one function ran."""

_WORD = re.compile(r"\w+")
_MOST_OVERLOAD_PAIRS = 400


class Matching:
    """Each map leads from the earlier build to the later, and lacks what has no counterpart."""

    def __init__(self, before: Costs, after: Costs) -> None:
        self.files = _match_files(_files(before), _files(after))
        self.functions = _match_functions(before.functions, after.functions.keys(), self.files)
        self.functions |= _match_signatures(before, after, self.files, self.functions)
        self.lines = self._match_lines(before, after)
        """For each row of the earlier build's lines, the later one's, or NONE."""

    def with_callers(self, before: Costs, after: Costs) -> dict[Symbol, Symbol]:
        """Return `functions`, and with them those that only called others on either side."""
        olds = before.numbers.keys() - self.functions.keys()
        news = after.numbers.keys() - set(self.functions.values())
        return self.functions | _match_functions(olds, news, self.files)

    def _match_lines(self, before: Costs, after: Costs) -> np.ndarray:
        same = {
            old
            for old, new in self.files.items()
            if old in before.digests and before.digests[old] == after.digests.get(new)
        }
        certain = before.keys.in_files(before.lines, same.__contains__) | ~has_number(before.lines)
        keys = np.where(certain, before.keys.moved(before.lines, after.keys, self.files), NONE)
        edited = before.keys.in_files(before.lines, lambda file: file not in same).any()
        if edited and (aligned := self._aligned(before, after, same, keys)):
            rows = Index(before.lines).find(before.keys.of_lines(aligned))
            keys[rows[rows != NONE]] = after.keys.of_lines(aligned.values())[rows != NONE]
        return Index(after.lines).find(keys)

    def _aligned(
        self, before: Costs, after: Costs, same: set[str], matched: np.ndarray
    ) -> dict[Line, Line]:
        """Pair the lines of the files that are not the `same`. `matched` has the keys taken."""
        pairs = []
        for (symbol, file), outline in _outlines(before, lambda file: file not in same).items():
            if twin := self.functions.get(symbol):
                new_file = twin.file if file == symbol.file else self.files.get(file)
                pairs += [(symbol, file, outline, twin, new_file)] if new_file else []
        files = {new_file for *_, new_file in pairs}
        later = _outlines(after, files.__contains__)
        taken = set(after.keys.lines(matched[after.keys.in_files(matched, files.__contains__)]))
        lines: dict[Line, Line] = {}
        for symbol, file, outline, twin, new_file in pairs:
            if (twin, new_file) not in later:
                continue
            old_start, new_start = before.starts[symbol], after.starts[twin]
            shift = new_start - old_start if old_start and new_start and file == symbol.file else 0
            for old, new in align(outline, later[twin, new_file], shift):
                if (file, old) not in lines and (new_file, new) not in taken:
                    lines[file, old] = new_file, new
                    taken.add((new_file, new))
        return lines


def _files(costs: Costs) -> set[str]:
    return costs.keys.files(costs.lines) | {s.file for s in costs.functions if s.file}


def _pair_unique(
    before: Iterable[_Item],
    after: Iterable[_Item],
    keys: Iterable[Callable[[_Item], Hashable]],
) -> dict[_Item, _Item]:
    """By each key in turn, pair what is left wherever each side has just one candidate."""
    pairs: dict[_Item, _Item] = {}
    left = [set(before), set(after)]
    for key in keys:
        groups: dict[Hashable, tuple[list[_Item], list[_Item]]] = defaultdict(lambda: ([], []))
        for side, items in enumerate(left):
            for item in items:
                groups[key(item)][side].append(item)
        for old, new in groups.values():
            if len(old) == len(new) == 1:
                pairs[old[0]] = new[0]
                left[0].remove(old[0])
                left[1].remove(new[0])
    return pairs


def _match_files(before: set[str], after: set[str]) -> dict[str, str]:
    """Pair the files of two builds by the longest end that their paths share."""

    def end(parts: int, path: str) -> Hashable:
        return tuple(path.split("/")[-parts:])

    deepest = max((path.count("/") + 1 for path in before | after), default=0)
    return _pair_unique(before, after, (partial(end, parts) for parts in range(deepest, 0, -1)))


def _match_functions(
    before: Iterable[Symbol], after: Set[Symbol], files: dict[str, str]
) -> dict[Symbol, Symbol]:
    """A name alone is enough only if no other function is left with it."""
    renamed = {old: new for old, new in files.items() if old != new}
    moved = {s._replace(file=renamed[s.file]) if s.file in renamed else s: s for s in before}
    unchanged = moved.keys() & after
    keys: list[Callable[[Symbol], Hashable]] = [
        lambda symbol: (symbol.name, symbol.file),
        lambda symbol: (symbol.name, symbol.object),
        lambda symbol: symbol.name,
    ]
    others = _pair_unique(moved.keys() - unchanged, after - unchanged, keys)
    return {
        moved[old]: new for old, new in (*zip(unchanged, unchanged, strict=True), *others.items())
    }


def _match_signatures(
    before: Costs, after: Costs, files: dict[str, str], matched: dict[Symbol, Symbol]
) -> dict[Symbol, Symbol]:
    """Pair the functions that are left and differ only in their signatures."""
    left = [
        {symbol for symbol in costs.functions.keys() - taken if symbol.file}
        for costs, taken in ((before, matched.keys()), (after, set(matched.values())))
    ]

    def is_other_overload(old: Symbol, new: Symbol) -> bool:
        """In a file that did not change, what starts on another line is another function."""
        digest = before.digests.get(old.file or "")
        unchanged = digest is not None and digest == after.digests.get(new.file or "")
        return unchanged and before.starts[old] != after.starts[new]

    keys: list[Callable[[str, str | None], Hashable]] = [
        lambda name, file: (bare_name(name), parameters(name), file),
        lambda name, file: (bare_name(name), file),
        lambda name, file: (bare_name(name, templates=False), file),
        lambda name, _: bare_name(name),
    ]
    pairs = {}
    for key in keys:
        groups: dict[Hashable, tuple[list[Symbol], list[Symbol]]] = defaultdict(lambda: ([], []))
        for side, costs in enumerate((before, after)):
            places = {symbol: (costs.starts[symbol] or 0, str(symbol)) for symbol in left[side]}
            for symbol in sorted(places, key=places.__getitem__):
                file = symbol.file if side else files.get(symbol.file or "", symbol.file)
                groups[key(symbol.name, file)][side].append(symbol)
        for olds, news in groups.values():
            if key is keys[-1] and len(olds) + len(news) > 2:
                continue
            for old, new in _pair_overloads(olds, news):
                if not is_other_overload(old, new):
                    pairs[old] = new
                    left[0].remove(old)
                    left[1].remove(new)
    return pairs


def _pair_overloads(olds: list[Symbol], news: list[Symbol]) -> Iterator[tuple[Symbol, Symbol]]:
    """Pair those whose parameters are most alike, and then the rest if they are equally many.

    Both lists are in the order of the source.
    """
    paired: set[Symbol] = set()
    if len(olds) * len(news) <= _MOST_OVERLOAD_PAIRS:
        words = {symbol: _WORD.findall(parameters(symbol.name)) for symbol in (*olds, *news)}
        likeness = {
            (old, new): SequenceMatcher(None, words[old], words[new]).ratio()
            for old in olds
            for new in news
        }
        for (old, new), ratio in likeness.items():
            rivals = [likeness[old, one] for one in news] + [likeness[one, new] for one in olds]
            if sum(rival >= ratio for rival in rivals) == 2:  # itself, in both lists
                paired |= {old, new}
                yield old, new
    olds, news = ([symbol for symbol in side if symbol not in paired] for side in (olds, news))
    if len(olds) == len(news):
        yield from zip(olds, news, strict=True)


def _outlines(costs: Costs, wanted: Callable[[str], bool]) -> dict[tuple[Symbol, str], _Outline]:
    found: dict[tuple[Symbol, str], dict[int, set[str]]] = defaultdict(lambda: defaultdict(set))
    for code in costs.code():
        rows = np.flatnonzero(has_number(code.lines) & costs.keys.in_files(code.lines, wanted))
        symbols = map(costs.symbols.__getitem__, code.symbols[rows].tolist())
        lines, texts = costs.keys.lines(code.lines[rows]), code.texts.take(rows).tolist()
        for symbol, (file, line), text in zip(symbols, lines, texts, strict=True):
            found[symbol, file][line or 0].add(text.partition(" ")[0])
    return {
        key: {
            line: tuple(sorted(name for name in names if not name.startswith(INCIDENTAL_MNEMONICS)))
            for line, names in sorted(lines.items())
        }
        for key, lines in found.items()
    }


def align(before: _Outline, after: _Outline, shift: int) -> Iterator[tuple[int, int]]:
    """Pair lines in order. `shift` is how far the function's first line moved.

    Lines with the same operations are anchors. An edited line between two anchors keeps its
    distance from one of them, or failing that its place among equally many.
    """
    old, new = list(before), list(after)
    if [line + shift for line in old] == new:
        yield from zip(old, new, strict=True)
        return
    matcher = SequenceMatcher(None, list(before.values()), list(after.values()), autojunk=False)
    for kind, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        olds, news = old[old_start:old_end], new[new_start:new_end]
        if len(olds) == len(news):
            yield from zip(olds, news, strict=True)
        elif kind == "replace":
            above = new[new_start - 1] - old[old_start - 1] if old_start else shift
            below = new[new_end] - old[old_end] if old_end < len(old) else above
            for moved in (above, below):
                yield from ((line, line + moved) for line in olds if line + moved in news)
