"""Gives each instruction that ran its source line, and the user's line that it was inlined into."""

from dataclasses import dataclass

import numpy as np

from greencc.base.arrays import changes, group
from greencc.binary.lines import Places
from greencc.binary.origin import users_files
from greencc.profile.columns import NONE, Table, Texts
from greencc.profile.model import InclusiveLine


@dataclass
class Placed:
    """Each array holds places. `entries` is by function, and the next three are by instruction."""

    places: Places
    entries: np.ndarray
    own: np.ndarray
    users: np.ndarray
    innermost: np.ndarray
    """As the compiler gave it, with nothing borrowed."""
    nearest_users: np.ndarray
    """For each place, the innermost of its frames that the user wrote."""

    def locations(self, places: np.ndarray) -> tuple[Texts, np.ndarray]:
        return Texts(self.places.file[places], self.places.paths), self.places.line[places]

    def inclusive(self, joules: np.ndarray) -> Table[InclusiveLine]:
        """Charge each instruction once to its user's line, and to the user's lines around that."""
        places, starts = self.places, np.flatnonzero(changes(self.users) | changes(self.innermost))
        sums = np.add.reduceat(joules, starts)
        kept = (sums != 0) & (self.users[starts] != NONE)
        starts, sums = starts[kept], sums[kept]
        stretch, frame = np.arange(len(starts)), self.nearest_users[self.innermost[starts]]
        parts = [(stretch, self.users[starts])]
        frame = np.where(frame == parts[0][1], self.nearest_users[places.outer[frame]], frame)
        while len(stretch := stretch[frame != NONE]):
            parts.append((stretch, frame := frame[frame != NONE]))
            frame = self.nearest_users[places.outer[frame]]
        stretch, frame = (np.concatenate(its) for its in zip(*parts, strict=True))
        stretch, frame = (its[places.line[frame] > 0] for its in (stretch, frame))
        if len(parts) > 1:
            once = group(stretch, places.file[frame], places.line[frame]).first
            stretch, frame = stretch[once], frame[once]
        lines = group(places.file[frame], places.line[frame])
        file, line = self.locations(frame[lines.first])
        return Table(
            InclusiveLine, {"file": file, "line": line, "joules": lines.sum(sums[stretch])}
        )


def place_code(
    places: Places,
    binary: str,
    entries: np.ndarray,
    addresses: np.ndarray,
    probe: np.ndarray,
    first: np.ndarray,
    owner: np.ndarray,
) -> Placed:
    """`entries` are by function, the next two by instruction, and the last two by block."""
    innermost, entered = places.at(addresses), places.at(entries)
    outermost = places.nearest(places.outer == NONE)[entered]
    users = places.nearest(np.array([*users_files(binary, places.paths), False])[places.file])

    def borrowing(own: np.ndarray, at_entry: np.ndarray) -> np.ndarray:
        """What the compiler gave no line belongs to the code around it.

        That is the line before it in its block, or else the block's first, or else the last line
        that ran before the block in its function, or else the function's own.
        """
        if not len(own):
            return own
        has_line = (places.line[own] > 0) & ~probe
        index = np.arange(len(own), dtype=np.int32)
        earliest = np.minimum.reduceat(np.where(has_line, index, len(own)), first)
        found, lined = own.copy(), earliest < len(own)
        opens = changes(owner) & ~lined
        found[first[lined]], found[first[opens]] = own[earliest[lined]], at_entry[owner[opens]]
        has_line[first[lined | opens]] = True
        index *= has_line
        borrowed: np.ndarray = found[np.maximum.accumulate(index, out=index)]
        return borrowed

    in_users = borrowing(users[innermost], users[entered])
    if (foreign := users[entered][owner] == NONE).any():  # a library's function has no such line
        in_users[foreign.repeat(np.diff(first, append=len(addresses)))] = NONE
    return Placed(places, outermost, borrowing(innermost, outermost), in_users, innermost, users)
