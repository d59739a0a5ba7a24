"""Turns the sampled stacks into a call tree whose leaves add up to the functions' joules."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache

from greencc.attribute.booking import Booking
from greencc.attribute.code import RanFile
from greencc.attribute.kernel import KERNEL_FILE
from greencc.attribute.rows import UNKNOWN
from greencc.base.notices import Notice
from greencc.binary.lines import NOWHERE, Location
from greencc.binary.origin import users_location
from greencc.binary.probes import RUNTIME_PREFIX
from greencc.binary.symbols import function_name
from greencc.profile import model
from greencc.profile.columns import NONE

UNKNOWN_CALLERS = "[unknown callers]"
# The parents of roots, as in cython_core/stacks.pxi.
COMPLETE, _NO_RULE, _STARVED = -1, -2, -3
_WORTH_A_WORD = 0.05  # of the program's energy
_FEWEST_CUT_SAMPLES = 10
_LARGER_COPIES: dict[str | None, str] = {
    "perf_event": "greencc reads the rest from the running thread, which takes a spare core and "
    "callers that last some milliseconds. A higher `ulimit -l` allows copies of up to 63 KiB",
    "timers": "greencc reads what lies beyond 1.25 MiB, or on a fiber's stack, from the running "
    "thread, which takes a spare core and callers that last some milliseconds",
}

Node = tuple[int, int | str, int]
"""A parent, then either an object's id and a file offset, or a row's name ("" for probes)."""


def add_frames(
    run: model.Run, nodes: Sequence[Node], files: Sequence[RanFile], booking: Booking
) -> tuple[list[float], dict[int, model.Frame]]:
    """Return the program's joules in the stack that ends at each node, and the sampled frames."""
    tree = _Tree(run, files)
    frames: list[model.Frame | None] = []
    for parent, owner, offset in nodes:
        above = frames[parent] if parent >= 0 else None if parent == COMPLETE else tree.orphanage()
        found = tree.function_at(owner, offset)
        frames.append(tree.frame(above, *found) if found else above)

    sampled: dict[int, list[tuple[int, model.Frame, float]]] = defaultdict(list)
    for number, _, samples, _, joules in booking.ledger.stacks():
        if number >= 0 and tree.function_at(*nodes[number][1:]) and (frame := frames[number]):
            frame.samples += samples
            sampled[frame.function].append((number, frame, joules))
    own = [0.0] * len(nodes)
    unsampled = []
    for function in run.functions:
        leaves = sampled.get(function.id, ())
        if leaves and (whole := sum(joules for *_, joules in leaves)):
            for number, frame, joules in leaves:
                frame.joules += (part := function.joules * joules / whole)
                own[number] += part
        elif function.joules:
            unsampled.append(function)
    if unsampled:
        tree.adopt(unsampled)
    return own, {number: frame for leaves in sampled.values() for number, frame, _ in leaves}


def warn_of_cut_stacks(
    run: model.Run,
    nodes: Sequence[Node],
    own: Sequence[float],
    files: Sequence[RanFile],
    booking: Booking,
    sampler: str | None,
) -> Iterator[Notice]:
    """`own` has the joules of the stack that ends at each node."""
    roots: list[int] = []
    cut: dict[Node, float] = defaultdict(float)
    for number, (parent, _, _) in enumerate(nodes):
        roots.append(roots[parent] if parent >= 0 else number)
        if nodes[roots[-1]][0] != COMPLETE:
            cut[nodes[roots[-1]]] += own[number]
    booked = booking.ledger.stacks()
    samples = sum(row[2] for row in booked if row[0] >= 0 and nodes[roots[row[0]]] in cut)
    share = sum(cut.values()) / (run.totals.program_joules or 1)
    if share <= _WORTH_A_WORD or samples < _FEWEST_CUT_SAMPLES:
        return
    reason, owner, offset = max(cut, key=cut.__getitem__)
    found = _Tree(run, files).function_at(owner, offset)
    in_kernel = isinstance(owner, int) and files[owner].mapped == KERNEL_FILE
    name = model.KERNEL if in_kernel else found[0].name if found else UNKNOWN
    why, remedy = why_cut(name, reason == _STARVED, sampler)
    yield Notice(
        "stacks-cut",
        f"For {share:.0%} of the energy the call stack is cut, and hangs from {UNKNOWN_CALLERS}, "
        f"so inclusive figures are too low. Most often it stops at {name}, {why}",
        remedy,
    )


def why_cut(function: str, copy_ended: bool, sampler: str | None) -> tuple[str, str]:
    """Return why stacks stop at a function, and the remedy."""
    if copy_ended:
        remedy = _LARGER_COPIES.get(sampler, "Record with `--call-graph dwarf,65528`")
        return "where the sample's copy of the stack ends", remedy
    # A thread that is ending has no user stack, and glibc's clone has no unwind rule at its call.
    if function == model.KERNEL or function.lstrip("_") in ("clone", "clone3"):
        why = "where the kernel starts or ends a thread, and the stack cannot be read"
        return why, "No build flag changes that. Reusing threads would save this energy"
    remedy = "Build that code with -fasynchronous-unwind-tables or -fno-omit-frame-pointer"
    return "where no unwind rule or frame pointer leads on", remedy


def function_finder(run: model.Run, files: Sequence[RanFile]) -> Callable[[int | str, int], int]:
    """Return a look-up of the row that a sample without a stack went to, or NONE."""
    rows = cache(lambda: {(f.object, f.address or f.name): f.id for f in run.functions})

    def find(owner: int | str, offset: int) -> int:
        if isinstance(owner, str):
            return rows().get((None, owner), NONE)
        binary = files[owner].binary
        extent = binary and binary.symbols.find(binary.elf.address_at(offset) or 0)
        key = extent.address if extent else files[owner].names.get(offset, UNKNOWN)
        return rows().get((owner, key), NONE)

    return find


class _Tree:
    def __init__(self, run: model.Run, files: Sequence[RanFile]) -> None:
        self._run, self._files = run, files
        self._rows = {(row.object, row.address or row.name): row for row in run.functions}
        self._kernel = next((n for n, f in enumerate(files) if f.mapped == KERNEL_FILE), -1)
        self._frames: dict[tuple[int | None, int, Location | None], model.Frame] = {}
        self._places: dict[tuple[int, int], tuple[model.Function, Location | None] | None] = {}

    def orphanage(self) -> model.Frame:
        return self.frame(None, self._row(None, UNKNOWN_CALLERS), None)

    def adopt(self, functions: Sequence[model.Function]) -> None:
        """Hang these from the orphanage, with all their joules. Nothing may be added after."""
        above, frames = self.orphanage(), self._run.frames
        for function in functions:
            if function.object == self._kernel or (above.id, function.id, None) in self._frames:
                self.frame(above, function, None).joules += function.joules
            else:
                row = model.Frame(
                    len(frames), above.id, function.id, None, None, 0, function.joules
                )
                frames.append(row)

    def frame(
        self, above: model.Frame | None, function: model.Function, call: Location | None
    ) -> model.Frame:
        if function.object == self._kernel:  # the calls within the kernel are not recorded
            above = self.frame(above, self._row(None, model.KERNEL), None)
        key = (above.id if above else None, function.id, call)
        if key not in self._frames:
            frames = self._run.frames
            frames.append(model.Frame(len(frames), key[0], function.id, *call or NOWHERE, 0, 0.0))
            self._frames[key] = frames[-1]
        return self._frames[key]

    def function_at(
        self, owner: int | str, offset: int
    ) -> tuple[model.Function, Location | None] | None:
        """With the user's line that makes a call there. None in greencc's own code."""
        if isinstance(owner, str):
            return (self._row(None, owner), None) if owner else None
        if (owner, offset) not in self._places:
            self._places[owner, offset] = self._look_up(owner, offset)
        return self._places[owner, offset]

    def _look_up(self, owner: int, offset: int) -> tuple[model.Function, Location | None] | None:
        file = self._files[owner]
        address = (file.binary.elf.address_at(offset) if file.binary else None) or 0
        extent = file.binary.symbols.find(address) if file.binary else None
        if extent is None:
            return self._row(owner, file.names.get(offset, UNKNOWN)), None
        if (extent.symbol or "").startswith(RUNTIME_PREFIX):
            return None
        row = self._row(owner, function_name(extent.symbol, extent.address), extent.address)
        frames = file.located.frames(address)
        if row.symbol is None:
            row.symbol, row.file = extent.symbol, row.file or (frames or [NOWHERE])[-1].file
        return row, users_location(file.path, frames) if address != extent.address else None

    def _row(self, owner: int | None, name: str, address: int | None = None) -> model.Function:
        """A function that only called others has no row yet."""
        if (key := (owner, address or name)) not in self._rows:
            functions = self._run.functions
            functions.append(model.Function(len(functions), owner, name, address=address))
            self._rows[key] = functions[-1]
        return self._rows[key]
