"""Makes a call tree from the chains that the kernel followed by frame pointers."""

import struct
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from greencc.base.errors import GreenccError
from greencc.binary.elf import Elf
from greencc.binary.symbols import Symbols
from greencc.binary.unwind import BY_STACK_POINTER, OUTERMOST
from greencc.core.events import Decoder, place_of
from greencc.record.held import HeldFiles
from greencc.tracers.stacks import GO_ROOTS, unwind_rule
from greencc.tracers.tracer import MappedFile

_COMPLETE, _CUT_SHORT = -1, -2
_MOST_NODES = 200_000
_USER_MARK, _LEAST_MARK = 2**64 - 512, 2**64 - 4095  # PERF_CONTEXT_USER, PERF_CONTEXT_MAX
# A chain has no end of its own. It is whole if it reaches one of these.
_ROOTS = {"main", "__libc_start_call_main", "__libc_start_main", "start_thread", *GO_ROOTS}

Place = tuple[int, int]


class _Site(NamedTuple):
    function: Place
    is_root: bool
    hides_caller: bool
    """It keeps no frame pointer, so the next in a chain is not its caller."""


class Chains:
    def __init__(self, decoder: Decoder, held: HeldFiles) -> None:
        self._decoder, self._held = decoder, held
        self._numbers: dict[tuple[int, int, int], int] = {}
        self._known: dict[tuple[int, bytes, Place], tuple[int, bool]] = {}
        self._site, self._open = cache(self._find_site), cache(self._open_file)

    def nodes(self) -> list[tuple[int, int, int]]:
        return list(self._numbers)

    def forget_addresses(self) -> None:
        self._known.clear()

    def add(self, pid: int, chain: bytes, leaf: Place) -> tuple[int, bool]:
        """Return a sample's node, and whether its callers are in doubt."""
        if (key := (pid, chain, leaf)) not in self._known:
            if len(self._known) > _MOST_NODES:
                self.forget_addresses()
            self._known[key] = self._add(pid, chain, leaf)
        return self._known[key]

    def _add(self, pid: int, chain: bytes, leaf: Place) -> tuple[int, bool]:
        words = struct.unpack(f"<{len(chain) // 8}Q", chain)
        addresses = words[words.index(_USER_MARK) + 1 :] if _USER_MARK in words else ()
        path = [leaf if leaf[0] < 0 else self._site(leaf).function]
        root, in_doubt, callee = _CUT_SHORT, False, path[0]
        for depth, address in enumerate(addresses):
            call = max(address - (depth > 0), 0)  # the call, not what follows it
            if address >= _LEAST_MARK or (place := place_of(self._decoder, pid, call))[0] < 0:
                break
            site = self._site(place)
            if site.function != callee:  # direct recursion shows once
                path.append(place)
            callee = site.function
            root = _COMPLETE if site.is_root else root
            in_doubt |= site.hides_caller and root != _COMPLETE
        node = root
        for place in reversed(path):
            if (node, *place) not in self._numbers and len(self._numbers) >= _MOST_NODES:
                return self._numbers.setdefault((_CUT_SHORT, *path[0]), len(self._numbers)), False
            node = self._numbers.setdefault((node, *place), len(self._numbers))
        return node, in_doubt

    def _find_site(self, place: Place) -> _Site:
        number, offset = place
        if not (opened := self._open(number)):
            return _Site(place, False, False)
        elf, symbols = opened
        rule = unwind_rule(elf.path, self._decoder.files[number][1], offset)
        address = elf.address_at(offset) or 0
        extent = symbols.find(address)
        start = offset - address + extent.address if extent else offset
        name = ((extent and extent.symbol) or "").removesuffix(".abi0")
        is_root = rule.kind == OUTERMOST or name in _ROOTS
        # AArch64 describes a frame by the stack pointer even where it keeps a frame pointer.
        keeps_one = elf.isa == "aarch64" and rule.frame_pointer_offset
        return _Site((number, start), is_root, rule.kind == BY_STACK_POINTER and not keeps_one)

    def _open_file(self, number: int) -> tuple[Elf, Symbols] | None:
        file = MappedFile(*self._decoder.files[number])
        with suppress(GreenccError):
            return (elf := Elf(self._held.readable(file), file.path)), Symbols(elf)
        return None
