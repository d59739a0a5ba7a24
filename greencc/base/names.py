"""Fits the names of functions into a width, without cutting a function's own name.

A name is taken apart into cuts, from what matters least to what matters most. A set of its
characters is an integer with one bit for each, so trying a cut costs a few operations.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

_TOKEN = re.compile(
    r"""
    ^(?:[A-Za-z-]+\ )+(?:to|for)\ (?=.*::)          # virtual thunk to
    | \(anonymous\ namespace\) | \[abi:[^\]]*\] | \{+[\w :\#]*\}+ | \([*&](?=\w)
    | operator(?:\(\)|\[\]|<=>|<<=?|>>=?|[<>]=?|->\*?|""\ ?\w+|\ [^(<]+|[^\w\s(<:]+)\ ?
    | :: | -> | [\w$@~.{'\#}]+ | .
    """,
    re.VERBOSE | re.DOTALL,
)
_NOISE = re.compile(
    r"\[abi:[^\]]*\]|\b(?:__cxx11|__1)::|\(anonymous namespace\)::|(?<=>) (?=>)"
    r"| \[clone \.(?!cold)[^\]]*\]|\.(?:llvm|__uniq)\.\d+"
)
_DEFAULTS = re.compile(
    r", std::(?:__1::)?(?:allocator|char_traits|default_delete|less|hash|equal_to)$"
)
_LONGEST_DEFAULT = 32
_NAMESPACES = re.compile(r"(?<![\w:])(?:\w+::)+")
_QUALIFIERS = ("const", "volatile", "restrict", "&", "(")
_ANONYMOUS = ("{", "$_", "'lambda", "'unnamed")
_PATH = re.compile(r"([^/(<]*[ :](?=/)|[^/(<]*? (?=\w+:)|)([^(<]*(?<!operator)/.*)", re.DOTALL)
_DEEPEST = 4
_MOST_SCOPES = 8


def short_name(name: str, width: int) -> str:
    """Return a name within a width, or as near to that as its own name allows."""
    return name if len(name) <= width else _shorten(name, width)


def short_names(names: Sequence[str], width: int) -> list[str]:
    """The same for names that are shown together. Those that differ still differ."""
    if max(map(len, names), default=0) <= width:
        return list(names)
    short = {name: short_name(name, width) for name in names}
    for group in _alike(short):
        for name, kept in _differences(group).items():
            if len(name) > width and len(text := _shorten(name, width, kept)) <= width:
                short[name] = text
    alike = [name for group in _alike(short) for name in group if short[name] != name]
    for number, name in enumerate(alike, 1):
        short[name] = short_name(name, width - len(tag := f" [{number}]")) + tag
    return [short[name] for name in names]


def _alike(short: dict[str, str]) -> list[list[str]]:
    groups = defaultdict(list)
    for name, text in short.items():
        groups[text].append(name)
    return [group for group in groups.values() if group[1:]]


def _bits(start: int, end: int) -> int:
    return (1 << end) - (1 << start) if start < end else 0


def _differences(names: list[str]) -> dict[str, int]:
    """Return, for each name, a few of its characters that tell it from the others."""
    tokens = {name: list(_TOKEN.finditer(name)) for name in names}
    words = {name: [token[0] for token in its] for name, its in tokens.items()}
    holders = Counter(word for its in words.values() for word in set(its))
    kept = dict.fromkeys(names, 0)

    def keep(name: str, index: int) -> None:
        its, first, last = tokens[name], index, index
        while first and not its[first][0][0].isalnum():  # a `*` says little alone
            first -= 1
        last += words[name][index + 1 : index + 2] == ["::"]
        kept[name] |= _bits(its[first].start(), its[last].end())

    for name, its in words.items():
        unique = (at for at, word in enumerate(its) if holders[word] == 1 and word[0].isalnum())
        if (index := next(unique, None)) is not None:
            keep(name, index)
    told = {name for name in names if kept[name]}
    pending = [(names, 0)]
    while pending:
        group, index = pending.pop()
        branches = defaultdict(list)
        for name in group:
            branches[words[name][index] if index < len(words[name]) else ""].append(name)
        for word, branch in branches.items():
            rest = [name for name in branch if name not in told]
            for name in rest if word and len(branches) > 1 else ():
                keep(name, index)
            if word and rest and branch[1:]:
                pending.append((branch, index + 1))
    return kept


class _Cut(NamedTuple):
    characters: int
    marked: bool = True
    """An ellipsis takes their place."""


def _shorten(name: str, width: int, kept: int = 0) -> str:
    if path := _PATH.fullmatch(name):
        cuts = _path_cuts(name, path.start(2))
    else:
        outline = _Outline(name)
        cuts = outline.cuts(kept := outline.with_holders(kept))
    made: list[_Cut] = []
    for cut in cuts:
        if cut.characters & ~kept and (cut.marked or not cut.characters & kept):
            made.append(cut._replace(characters=cut.characters & ~kept))
            if _length(name, made) <= width:
                # The last cut may have freed the room for what an earlier one took.
                for earlier in reversed([cut for cut in made[:-1] if cut.marked]):
                    if _length(name, fewer := [c for c in made if c is not earlier]) <= width:
                        made = fewer
                break
    gone, marked = _join(made)
    pieces, at = [], 0
    for run in re.finditer("1+", f"{gone:b}"[::-1]):
        pieces += [name[at : run.start()], "…" * bool(marked & _bits(*run.span()))]
        at = run.end()
    return ("".join(pieces) + name[at:]).rstrip()


def _join(cuts: Sequence[_Cut]) -> tuple[int, int]:
    """Return all that is cut, and the part of it that is to be marked."""
    marked = quiet = 0
    for characters, is_marked in cuts:
        marked |= characters * is_marked
        quiet |= characters * (not is_marked)
    return marked | quiet, marked & ~quiet


def _length(name: str, cuts: Sequence[_Cut]) -> int:
    gone, marked = _join(cuts)
    # Adding a run's marked bits to it carries one bit past its end.
    return len(name) - gone.bit_count() + ((gone + marked) & ~gone).bit_count()


def _path_cuts(name: str, start: int) -> Iterator[_Cut]:
    """A path loses its folders from the left. After a generated function's name, it may all go."""
    for slash in list(re.finditer("(?<=[^/])/", name[start:]))[-_MOST_SCOPES:]:
        yield _Cut(_bits(start, start + slash.start()))
    if name[:start].rstrip(" :")[-1:].isalnum():
        yield _Cut(_bits(start, len(name)))


@dataclass
class _Brackets:
    opener: str
    start: int
    end: int = 0
    first_comma: int = 0

    @property
    def inside(self) -> int:
        return _bits(self.start + 1, self.end - 1)


@dataclass
class _Scope:
    start: int
    brackets: list[_Brackets] = field(default_factory=list)


class _Outline:
    """A C++ or Rust name as its outermost scopes and brackets."""

    def __init__(self, name: str) -> None:
        self._name, self._scopes = name, [_Scope(0)]
        self._nested = [0] * _DEEPEST
        self._defaults, self._return_end, self._end = 0, 0, len(name)
        tokens = _TOKEN.findall(name)
        opened: list[_Brackets] = []
        at, spaces = 0, []
        for index, token in enumerate(tokens):
            start, at = at, at + len(token)
            is_less = name.startswith(")<", start - 1) or name.startswith(" < ", start - 1)
            if token == "(" or (token == "<" and not (opened and is_less)):
                opened.append(_Brackets(token, start))
            elif not opened:
                if token == "::" or (not start and token.endswith((" to ", " for "))):
                    self._scopes.append(_Scope(at))
                elif token in ("(*", "(&") and name.endswith(" ", 0, start):
                    spaces.append(at)  # it returns a pointer to a function, whose type is around it
                elif token == "requires" or (token == ")" and spaces):
                    self._end = start - (token != ")")
                    break
                elif token == " " and "".join(tokens[index + 1 : index + 2]) not in _QUALIFIERS:
                    spaces.append(at)
            elif token == ",":
                opened[-1].first_comma = opened[-1].first_comma or start
            elif token == ")" or (token == ">" and opened[-1].opener == "<"):
                while token == ")" and opened[1:] and opened[-1].opener == "<":
                    opened.pop()  # that was a comparison
                self._close(opened.pop(), at, len(opened))
        self._find_return_type(spaces)

    def _close(self, brackets: _Brackets, end: int, depth: int) -> None:
        brackets.end, start = end, brackets.start
        if not depth:
            self._scopes[-1].brackets.append(brackets)
        elif depth < _DEEPEST:
            self._nested[depth] |= brackets.inside
        if depth and (default := _DEFAULTS.search(self._name, start - _LONGEST_DEFAULT, start)):
            self._defaults |= _bits(default.start(), end + self._name.startswith(" >", end))

    def _find_return_type(self, spaces: list[int]) -> None:
        """Only a function template's name has one, and so never a region's or a thread's."""
        own = self._scopes[-1].brackets
        if [brackets.opener for brackets in own[-2:]] == ["<", "("]:
            self._return_end = max((at for at in spaces if at <= own[-2].start), default=0)
        if end := self._return_end:
            first = [scope for scope in self._scopes if scope.start <= end][-1]
            first.start, first.brackets = end, [b for b in first.brackets if b.start >= end]
            self._scopes = self._scopes[self._scopes.index(first) :]

    def _own_scope(self) -> int:
        """A lambda or a closure goes by the function that holds it."""
        name, scopes, own = self._name, self._scopes, len(self._scopes) - 1
        if own and name.startswith(_ANONYMOUS, scopes[own - 1].start):
            own -= name.startswith("operator()", scopes[own].start)
        while own and name.startswith((*_ANONYMOUS, "<"), scopes[own].start):
            own -= 1
        return own

    def with_holders(self, kept: int) -> int:
        """Add the scopes whose arguments are to be kept, without which those would mean nothing."""
        ends = [*(scope.start for scope in self._scopes[1:]), 0]
        for scope, end in zip(self._scopes, ends, strict=True):
            for brackets in (brackets for brackets in scope.brackets if brackets.inside & kept):
                kept |= _bits(scope.start, scope.brackets[0].start)
                kept |= _bits(brackets.start, brackets.end) ^ brackets.inside
                kept |= _bits(end - 2, end) if end else 0
        return kept

    def cuts(self, kept: int) -> Iterator[_Cut]:
        name, scopes, own = self._name, self._scopes, self._own_scope()
        outer = [brackets for scope in scopes for brackets in scope.brackets]
        arguments = sum(brackets.inside for brackets in outer)
        templates = [brackets for brackets in outer if brackets.opener == "<"]

        def matches(pattern: re.Pattern[str]) -> int:
            return sum(_bits(*found.span()) for found in pattern.finditer(name))

        def scopes_before(index: int) -> _Cut:
            end = scopes[index].start
            return _Cut(_bits(scopes[0].start, end - 2 * name.endswith("::", 0, end)))

        yield _Cut(matches(_NOISE), marked=False)
        yield _Cut(self._defaults, marked=False)
        yield _Cut(_bits(0, self._return_end) | _bits(self._end, len(name)), marked=False)
        yield _Cut(matches(_NAMESPACES) & arguments, marked=False)
        yield from map(_Cut, reversed(self._nested))
        yield _Cut(sum(brackets.inside for brackets in outer if brackets.opener == "("))
        yield _Cut(sum(_bits(b.first_comma + 2, b.end - 1) for b in templates if b.first_comma))
        yield _Cut(sum(brackets.inside for brackets in templates[:-_MOST_SCOPES]))
        yield from (_Cut(brackets.inside) for brackets in templates[-_MOST_SCOPES:])
        yield from map(scopes_before, range(max(own - _MOST_SCOPES, 1), own))
        if outer and outer[-1].opener == "(" and outer[-1].start > scopes[-1].start:
            qualifiers = re.match("( const| volatile| &&?)*", name[outer[-1].end :])
            end = outer[-1].end + (qualifiers.end() if qualifiers else 0)
            yield _Cut(_bits(outer[-1].end, end), marked=False)
        for opener in "(<":
            whole = (
                _bits(b.start - 2 * name.endswith("::", 0, b.start), b.end)
                for b in outer
                if b.opener == opener and b.start > scopes[0].start
            )
            yield _Cut(sum(bits for bits in whole if not bits & kept), marked=False)
        yield scopes_before(own)
        if own:
            yield _Cut(_bits(scopes[0].start, scopes[own].start), marked=False)
