"""How many of a launch's blocks fit on one multiprocessor at once."""

from dataclasses import dataclass

from greencc.base.errors import BadInput
from greencc.experiments.cuda.gpus import Architecture, Gpu
from greencc.experiments.cuda.launch import WARP_THREADS, Launch, divide_up

MOST_THREAD_REGISTERS = 255
_REGISTERS = 65536
_REGISTER_UNIT = 256
# GP100 has two register partitions, but refuses what would not fit the other Pascals' four.
_LAUNCH_PARTITIONS = 4


@dataclass(frozen=True)
class Occupancy:
    blocks: int
    fraction: float
    limited_by: list[str]


def block_limits(
    architecture: Architecture, warps: int, registers: int, shared_bytes: int
) -> dict[str, int]:
    """The most blocks that each resource has room for."""
    limits = {
        "threads": architecture.threads // WARP_THREADS // warps,
        "blocks": architecture.blocks,
    }
    if registers:
        # A warp's registers all lie in its scheduler's part of the register file.
        per_warp = _round_up(registers * WARP_THREADS, _REGISTER_UNIT)
        fitting = _REGISTERS // architecture.schedulers // per_warp * architecture.schedulers
        launches = per_warp * _round_up(warps, _LAUNCH_PARTITIONS) <= _REGISTERS
        limits["registers"] = fitting // warps if launches else 0
    if taken := _round_up(shared_bytes + architecture.reserved_bytes, architecture.shared_unit):
        launches = shared_bytes <= architecture.block_shared_bytes
        limits["shared memory"] = architecture.shared_bytes // taken if launches else 0
    return limits


def occupancy(gpu: Gpu, launch: Launch, registers: int, static_shared_bytes: int) -> Occupancy:
    """With the shared-memory carve-out at its largest, and large blocks opted into."""
    architecture, warps = gpu.architecture, launch.block_warps
    shared_bytes = static_shared_bytes + launch.dynamic_shared_bytes
    limits = block_limits(architecture, warps, registers, shared_bytes)
    if limits.get("shared memory") == 0:
        raise BadInput(
            f"{shared_bytes} bytes of shared memory are over the {gpu.name}'s limit of "
            f"{architecture.block_shared_bytes} for a block",
            "lower --shared, or shrink the arrays",
        )
    if limits.get("registers") == 0:
        most = max(
            n for n in range(1, warps) if all(block_limits(architecture, n, registers, 0).values())
        )
        raise BadInput(
            f"{launch.block_threads} threads of {registers} registers are over the limit of "
            f"{_REGISTERS} registers for a block",
            f"lower --block to {most * WARP_THREADS} or less",
        )
    blocks = min(limits.values())
    limited_by = [name for name, limit in limits.items() if limit == blocks]
    return Occupancy(blocks, blocks * warps * WARP_THREADS / architecture.threads, limited_by)


def _round_up(amount: int, unit: int) -> int:
    return divide_up(amount, unit) * unit
