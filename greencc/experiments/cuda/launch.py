"""A kernel's launch, and the limits that every CUDA GPU sets on it."""

import math
import re
from dataclasses import dataclass

from greencc.base.errors import BadUsage

WARP_THREADS = 32
MOST_BLOCK_THREADS = 1024
_MOST_SIZES = {"grid": (2**31 - 1, 65535, 65535), "block": (1024, 1024, 64)}

Shape = tuple[int, int, int]


@dataclass(frozen=True)
class Launch:
    grid: Shape
    block: Shape
    dynamic_shared_bytes: int = 0

    def __post_init__(self) -> None:
        for name, shape in ("grid", self.grid), ("block", self.block):
            for axis, size, limit in zip("xyz", shape, _MOST_SIZES[name], strict=True):
                if not 1 <= size <= limit:
                    raise BadUsage(
                        f"a {name} of {size} in {axis} is outside CUDA's limit of 1 to {limit}",
                        f"change --{name}",
                    )
        if self.block_threads > MOST_BLOCK_THREADS:
            raise BadUsage(
                f"a block of {self.block_threads} threads is over CUDA's limit of "
                f"{MOST_BLOCK_THREADS}",
                "lower --block",
            )

    @property
    def blocks(self) -> int:
        return math.prod(self.grid)

    @property
    def block_threads(self) -> int:
        return math.prod(self.block)

    @property
    def block_warps(self) -> int:
        return divide_up(self.block_threads, WARP_THREADS)


def parse_shape(text: str, option: str) -> Shape:
    sizes = [size.strip() for size in re.split("[,x×]", text.strip("() "))]
    # 1,024 would otherwise pass for 1 by 24.
    if len(sizes) > 3 or not all(re.fullmatch(r"0|[1-9]\d{0,19}", size) for size in sizes):
        raise BadUsage(f"{option} {text[:40]!r} is not a shape", "write it like 256 or 16,16")
    x, y, z = (*map(int, sizes), 1, 1)[:3]
    return x, y, z


def divide_up(amount: int, unit: int) -> int:
    return -(-amount // unit)
