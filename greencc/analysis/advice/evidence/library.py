"""Adds up what each of the user's lines spent in each kind of library function."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from greencc.analysis.advice.evidence.code import Call, Code
from greencc.analysis.advice.evidence.roles import Role, may_wrap, plain_name, role_of
from greencc.analysis.advice.finding import Place
from greencc.profile.model import KERNEL, Run

_MOST_WRAPPER_INSTRUCTIONS = 30
_KERNEL_COPY = re.compile(r"copy|movs|stos|clear_|memset|memcpy")


@dataclass
class Use:
    """One line's use of the functions that have one role."""

    role: Role
    place: Place
    joules: float = 0.0
    samples: int = 0
    kernel_joules: float = 0.0
    kernel_copy_joules: float = 0.0
    """The part of those in functions that move data, where the kernel's have names."""
    fresh_joules: float = 0.0
    """The kernel's, as the allocator takes and first touches memory. Any fix may need that too."""
    tidying_joules: float = 0.0
    """The allocator's merging of what any line freed earlier, which some calls set off."""
    entries: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    """By the function that the line called, which may only have led to one with the role."""
    names: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    """By the function with the role."""
    inside: dict[Role | None, float] = field(default_factory=lambda: defaultdict(float))
    """By the role of what that called in turn."""

    @property
    def entry(self) -> str:
        return max(self.entries, key=self.entries.__getitem__)

    @property
    def name(self) -> str:
        return max(self.names, key=self.names.__getitem__)

    @property
    def user_joules(self) -> float:
        return self.joules - self.kernel_joules


class _Path(NamedTuple):
    """What stands on a stack between the user's innermost line and a frame."""

    site: int
    """The frame of that line."""
    entry: str = ""
    use: Use | None = None
    name: str = ""
    inner: Role | None = None
    in_kernel: bool = False
    tidies: bool = False
    allocates: bool = False


class Library:
    def __init__(self, run: Run, code: Code, least_joules: float) -> None:
        """An unnamed function is worth identifying if it has `least_joules`."""
        self._run, self._code, self._least_joules = run, code, least_joules
        self._uses: dict[tuple[Role, Place], Use] = {}
        self._places: list[Place | None] = []
        self._parents: list[int | None] = []
        self.callers: dict[int, dict[Place, float]] = defaultdict(lambda: defaultdict(float))
        """For each function, its own joules by the user's line that was innermost above it."""
        self.callees: dict[Place, dict[int, float]] = defaultdict(lambda: defaultdict(float))
        """The same joules, by the line first."""
        self.callbacks: dict[int, dict[Place, str]] = defaultdict(dict)
        """For each of the user's functions, the library function that such a line called."""
        self._walk()

    def uses(self, *roles: Role) -> list[Use]:
        return [use for use in self._uses.values() if use.role in roles]

    def calls(self, use: Use) -> list[Call]:
        """Return the counted instructions that made a use's calls, as far as they can be told."""
        calls = self._code.calls_at(use.place)
        # A line that was inlined several times has several calls through the same pointer.
        callees = (self._run.functions[number] for number in self.callees[use.place])
        is_repeated = all(call.is_indirect for call in calls) and all(
            callee.name in use.entries or not callee.calls for callee in callees
        )
        for fits in (
            lambda call: plain_name(call.name) in use.entries or call.has(use.role),
            # A wrapper that ends in a jump leaves no frame.
            lambda call: may_wrap(call.name, use.role),
            lambda call: len(calls) == 1 or is_repeated,
        ):
            if found := list(filter(fits, calls)):
                return found
        return []

    def count(self, use: Use) -> int | None:
        return sum(call.times for call in self.calls(use)) or None

    def called(self, use: Use) -> str:
        """Return the name of what the line calls."""
        calls = self.calls(use)
        return (calls and max(calls, key=lambda call: call.times).name) or use.entry

    def called_joules(self, function: int) -> float:
        """Return what a function's lines spent in libraries, and in its callees' own code."""
        lines = (its for place, its in self.callees.items() if place.function == function)
        return sum(sum(its.values()) for its in lines)

    def _walk(self) -> None:
        functions = self._run.functions

        @cache
        def about(number: int) -> tuple[bool, str, Role | None]:
            function = functions[number]
            is_kernel = function.object is not None and self._is_kernel(function.object)
            role = None if is_kernel else role_of(function.name)
            return self._code.is_users(function), plain_name(function.name), role

        paths: list[_Path | None] = []
        for frame in self._run.frames:
            number, parent, joules = frame.function, frame.parent, frame.joules
            path = None if parent is None else paths[parent]
            # In a large program, most frames lie under none of the user's lines.
            is_users, name, role = about(number) if path else (False, "", None)
            if path and joules and (place := self._places[path.site]):
                self.callers[number][place] += joules
                self.callees[place][number] += joules
                if is_users and path.entry:
                    self.callbacks[number][place] = path.entry
            self._parents.append(parent)
            self._places.append(Place(number, frame.file, frame.line) if frame.file else None)
            if frame.file or is_users or not path:
                paths.append(_Path(len(paths)) if frame.file else None)
                continue
            if not path.entry and name.startswith("[unknown 0x"):
                name, role = self._identify(number, path.site) or (name, role)
            paths.append(path := self._extend(path, name, role))
            if (use := path.use) and joules:
                use.joules += joules
                use.samples += frame.samples
                use.entries[path.entry] += joules
                use.names[path.name] += joules
                use.inside[path.inner] += joules
                use.kernel_joules += joules * path.in_kernel
                use.fresh_joules += joules * (path.in_kernel and path.allocates)
                use.tidying_joules += joules * (path.tidies and not path.in_kernel)
                if path.in_kernel and _KERNEL_COPY.search(name):
                    use.kernel_copy_joules += joules
        self._uses = {key: use for key, use in self._uses.items() if use.joules}

    def _is_kernel(self, owner: int) -> bool:
        return self._run.objects[owner].path == "kernel"

    def _extend(self, path: _Path, name: str, role: Role | None) -> _Path:
        """The outermost function that has a role decides what all below it is for."""
        site, entry, use, first, inner, in_kernel, tidies, allocates = path
        entry = entry or name
        if role and not use:
            while (wrapper := self._wrapper_at(site, role)) is not None:
                site, entry = wrapper
            place = self._places[site]
            assert place
            place = place if place.line else self._with_line(place, role, entry)
            use, first = self._uses.setdefault((role, place), Use(role, place)), name
        elif role:
            inner = inner or role
        in_kernel, tidies = in_kernel or name == KERNEL, tidies or name == "malloc_consolidate"
        if role or name == "mremap":
            allocates = role in (Role.ALLOCATES, Role.GROWS)
        return _Path(site, entry, use, first, inner, in_kernel, tidies, allocates)

    def _with_line(self, place: Place, role: Role, entry: str) -> Place:
        """A call that was merged from several lines has none, but its instruction borrows one."""
        calls = self._code.calls(place.function)
        fitting = {call.place for call in calls if call.has(role) or call.name == entry}
        function = self._run.functions[place.function]
        start = Place(function.id, function.file or place.file, function.line)
        return fitting.pop() if len(fitting) == 1 else start

    def _wrapper_at(self, site: int, role: Role) -> tuple[int, str] | None:
        """If a frame is that of a wrapper such as `xmalloc`, return its caller's and its name."""
        place, parent = self._places[site], self._parents[site]
        if not place or parent is None or not self._places[parent]:
            return None
        function = self._run.functions[place.function]
        is_thin = (function.instructions or 0) <= _MOST_WRAPPER_INSTRUCTIONS * (function.calls or 0)
        wraps = function.calls and is_thin and may_wrap(function.name, role)
        return (parent, function.name) if wraps else None

    def _identify(self, function: int, site: int) -> tuple[str, Role | None] | None:
        """A stripped libc has no name for the version of `memcpy` that runs, but the line has."""
        place = self._places[site]
        if not place or self._run.functions[function].joules < self._least_joules:
            return None
        names = {call.name for call in self._code.calls_at(place) if call.imported}
        names = {name for name in names if name.startswith(("mem", "str", "wcs", "wmem", "bcmp"))}
        return (name := names.pop(), role_of(name)) if len(names) == 1 else None
