"""The table of GPUs: the shipped one, and the user's additions to it."""

import difflib
import re
from dataclasses import astuple, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from greencc.base.documents import checked, read_stored
from greencc.base.errors import BadInput
from greencc.base.paths import config_dir
from greencc.experiments.cuda.launch import MOST_BLOCK_THREADS

FORMAT = 1
_MOST_SCHEDULERS = 8  # with more, a scheduler's registers would not hold the largest warp
_SHIPPED = Path(__file__).with_name("gpus.json")


@dataclass(frozen=True)
class Architecture:
    """One multiprocessor of a compute capability."""

    threads: int
    blocks: int
    schedulers: int
    issue_width: int
    """Instructions that a scheduler can issue in a cycle."""
    shared_bytes: int
    block_shared_bytes: int
    shared_unit: int
    reserved_bytes: int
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
        raise BadInput(
            f"unknown GPU {name[:60]!r}{hint}",
            f"see `greencc cuda gpus`, or add it to {user_path()}",
        )


def key(name: str) -> str:
    """The same for `NVIDIA GeForce RTX 3070` and `rtx3070`."""
    return re.sub(r"nvidia|geforce|tesla|[^a-z\d]", "", name.lower())


def user_path() -> Path:
    return Path(config_dir("cuda"), "gpus.json")


def read_gpus() -> GpuTable:
    table = GpuTable({}, {})
    for path in filter(Path.exists, (_SHIPPED, user_path())):
        read_stored(path, FORMAT, partial(_extend, table), "mend it as docs/cuda.md shows")
    return table


def _extend(table: GpuTable, document: dict[str, Any]) -> None:
    for capability, row in document.get("architectures", {}).items():
        architecture = table.architectures[capability] = Architecture(**row)
        *sizes, reserved = astuple(architecture)
        if not all(map(_is_count, (*sizes, reserved + 1))) or sizes[0] < MOST_BLOCK_THREADS:
            raise ValueError(f"{capability!r} needs whole numbers, with 1024 threads or more")
        if architecture.schedulers > _MOST_SCHEDULERS:
            raise ValueError(f"{capability!r} has over {_MOST_SCHEDULERS} schedulers")
        if not re.fullmatch(r"\d{1,2}\.\d", capability):
            raise ValueError(f"{capability!r} is not a compute capability like 8.6")
    for name, row in document.get("gpus", {}).items():
        capability = str(row["capability"])
        if capability not in table.architectures:
            raise ValueError(f"the capability {capability!r} is not under `architectures`")
        count, idle, limit = row["multiprocessors"], row["idle_watts"], row["limit_watts"]
        if not _is_count(count) or not 0 <= idle < limit < 1e5:
            raise ValueError(f"{name!r} needs whole multiprocessors, and idle below its limit")
        gpu = checked(Gpu(name, capability, table.architectures[capability], count, idle, limit))
        table.gpus.update(dict.fromkeys(map(key, [name, *row.get("aliases", [])]), gpu))


def _is_count(value: object) -> bool:
    return type(value) is int and 0 < value < 2**31
