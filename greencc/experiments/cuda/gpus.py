"""The table of GPUs: the shipped one, and the user's additions to it."""

import difflib
import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct

from greencc.base.documents import Amount, convert, read_stored
from greencc.base.errors import BadUsage
from greencc.base.paths import config_dir
from greencc.experiments.cuda.launch import MOST_BLOCK_THREADS

FORMAT = 1
_MOST_SCHEDULERS = 8  # with more, a scheduler's registers would not hold the largest warp
_SHIPPED = Path(__file__).with_name("gpus.json")
_Count = Annotated[int, Meta(gt=0, lt=2**31)]


@dataclass(frozen=True)
class Architecture:
    """One multiprocessor of a compute capability."""

    threads: Annotated[int, Meta(ge=MOST_BLOCK_THREADS, lt=2**31)]
    blocks: _Count
    schedulers: Annotated[int, Meta(gt=0, le=_MOST_SCHEDULERS)]
    issue_width: _Count
    """Instructions that a scheduler can issue in a cycle."""
    shared_bytes: _Count
    block_shared_bytes: _Count
    shared_unit: _Count
    reserved_bytes: Annotated[int, Meta(ge=0, lt=2**31)]
    """The shared memory that the driver takes for each block."""


@dataclass(frozen=True)
class Gpu:
    name: str
    capability: str
    architecture: Architecture
    multiprocessors: int
    idle_watts: float
    limit_watts: float

    @property
    def target(self) -> int:
        """The number in `sm_86`."""
        return int(self.capability.replace(".", ""))


class _StoredGpu(Struct):
    capability: str | float
    multiprocessors: _Count
    idle_watts: Amount
    limit_watts: Annotated[float, Meta(lt=1e5)]
    aliases: tuple[str, ...] = ()


@dataclass(frozen=True)
class GpuTable:
    architectures: dict[str, Architecture]
    gpus: dict[str, Gpu]
    """By the key of each name and alias."""

    def find(self, name: str) -> Gpu:
        if gpu := self.gpus.get(key(name)):
            return gpu
        similar = [other for other in self.gpus if key(name) and key(name) in other]
        similar = similar or difflib.get_close_matches(key(name), self.gpus)
        names = list(dict.fromkeys(self.gpus[other].name for other in similar))[:3]
        hint = f" (similar: {', '.join(names)})" if names else ""
        raise BadUsage(
            f"unknown GPU {name[:60]!r}{hint}",
            f"see `greencc cuda gpus`, or add it to {user_path()}",
        )


def key(name: str) -> str:
    """Return a name's key, which is the same for `NVIDIA GeForce RTX 3070` and `rtx3070`."""
    return re.sub(r"nvidia|geforce|tesla|[^a-z\d]", "", name.lower())


def user_path() -> Path:
    return Path(config_dir("cuda"), "gpus.json")


def read_gpus() -> GpuTable:
    table = GpuTable({}, {})
    for path in filter(Path.exists, (_SHIPPED, user_path())):
        read_stored(path, FORMAT, partial(_extend, table), "mend it as docs/guides/cuda.md shows")
    return table


def _extend(table: GpuTable, document: dict[str, Any]) -> None:
    def rows(part: str) -> dict[str, object]:
        return convert(document.get(part, {}), dict[str, object], part)

    for capability, row in rows("architectures").items():
        if not re.fullmatch(r"\d{1,2}\.\d", capability):
            raise ValueError(f"{capability!r} is not a compute capability like 8.6")
        table.architectures[capability] = convert(row, Architecture, repr(capability))
    for name, row in rows("gpus").items():
        card = convert(row, _StoredGpu, repr(name))
        capability, idle, limit = str(card.capability), card.idle_watts, card.limit_watts
        if not (architecture := table.architectures.get(capability)):
            raise ValueError(f"the capability {capability!r} is not under `architectures`")
        if idle >= limit:
            raise ValueError(f"{name!r} needs idle below its limit")
        gpu = Gpu(name, capability, architecture, card.multiprocessors, idle, limit)
        table.gpus.update(dict.fromkeys(map(key, [name, *card.aliases]), gpu))
