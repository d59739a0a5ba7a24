"""The fifteen static features of a kernel and its launch."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from greencc.base.errors import BadInput, GreenccError
from greencc.base.notices import Notice
from greencc.core.names import demangle
from greencc.experiments.cuda.counts import Counts, InstructionCounter, LoopCounts, Trips
from greencc.experiments.cuda.gpus import Gpu
from greencc.experiments.cuda.kinds import KINDS
from greencc.experiments.cuda.launch import Launch, divide_up
from greencc.experiments.cuda.occupancy import Occupancy, occupancy
from greencc.experiments.cuda.ptx import Module, PtxFunction
from greencc.experiments.cuda.toolkit import Resources

FEATURES = (
    *("threads_per_block", "blocks", "compute_instructions", "compute_on_sm"),
    *("global_instructions", "global_on_sm", "issue_cycles", "other_instructions", "other_on_sm"),
    *("occupancy", "shared_instructions", "shared_on_sm", "threads", "instructions_on_sm", "waves"),
)
"""f1 to f15."""
RESOURCES = ("registers", "shared_bytes")

_ASSUMED_REGISTERS = 32


@dataclass(frozen=True)
class Kernel:
    name: str
    symbol: str
    values: dict[str, float]
    """FEATURES and RESOURCES."""
    registers_from: str
    occupancy: Occupancy
    loops: list[Trips]
    warnings: list[Notice]


def select_kernels(module: Module, wanted: str | None) -> list[PtxFunction]:
    """Return the kernels with exactly the wanted name, or else those whose names contain it."""
    kernels = [function for function in module.functions.values() if function.is_kernel]
    if not kernels:
        raise BadInput(f"{module.path} has no kernel", "give a file with .entry or __global__")
    if wanted is None:
        return kernels
    names = {kernel.name: demangle(kernel.name) for kernel in kernels}
    exact = [k for k in kernels if wanted in (k.name, names[k.name].partition("(")[0])]
    if chosen := exact or [kernel for kernel in kernels if wanted in names[kernel.name]]:
        return chosen
    some = ", ".join(name.partition("(")[0] for name in list(names.values())[:8])
    raise BadInput(f"{module.path} has no kernel {wanted!r}", f"name one such as {some}")


def analyse(
    module: Module,
    kernels: list[PtxFunction],
    gpu: Gpu,
    launch: Launch,
    loops: LoopCounts,
    resources: dict[str, Resources],
    registers: int | None = None,
) -> list[Kernel]:
    counter, analysed = InstructionCounter(module, launch, loops), []
    for kernel in kernels:
        _check_bounds(module, kernel, launch)
        counts, name = counter.count(kernel), demangle(kernel.name)
        used = resources.get(kernel.name) or Resources(
            registers or min([_ASSUMED_REGISTERS, *kernel.bounds.get("maxnreg", [])]),
            sum(counts.shared_bytes.values()),
            "option" if registers else "assumed",
        )
        try:
            occupied = occupancy(gpu, launch, used.registers, used.shared_bytes)
        except GreenccError as error:
            cause = f"{name} cannot be launched: {error.cause}"
            raise module.error(kernel.line, cause, error.remedy) from error
        values = _values(counts, gpu, launch) | {
            "occupancy": occupied.fraction,
            "registers": used.registers,
            "shared_bytes": used.shared_bytes + launch.dynamic_shared_bytes,
        }
        values = {feature: values[feature] for feature in FEATURES + RESOURCES}
        warnings = [*counts.warnings, *_doubts(counts, used, launch)]
        analysed.append(
            Kernel(name, kernel.name, values, used.source, occupied, counts.loops, warnings)
        )
    if strays := loops.by_line.keys() - {loop.line for each in analysed for loop in each.loops}:
        raise module.error(min(strays), "no loop starts here", "`cuda features` lists their lines")
    return analysed


def _values(counts: Counts, gpu: Gpu, launch: Launch) -> dict[str, float]:
    architecture, threads = gpu.architecture, launch.blocks * launch.block_threads
    waves = divide_up(threads, gpu.multiprocessors * architecture.threads)
    warps = divide_up(launch.blocks, gpu.multiprocessors) * launch.block_warps
    issued = divide_up(warps, architecture.schedulers) * counts.executed.total()
    return {
        "threads_per_block": launch.block_threads,
        "blocks": launch.blocks,
        "threads": threads,
        **{f"{kind}_instructions": counts.written[kind] for kind in KINDS},
        **{f"{kind}_on_sm": waves * counts.executed[kind] for kind in KINDS},
        "instructions_on_sm": waves * counts.executed.total(),
        "issue_cycles": divide_up(issued, architecture.issue_width),
        "waves": waves,
    }


def _check_bounds(module: Module, kernel: PtxFunction, launch: Launch) -> None:
    if (most := kernel.bounds.get("maxntid")) and launch.block_threads > math.prod(most):
        limit = f"its limit of {math.prod(most)} threads a block (.maxntid)"
        remedy = "lower --block"
    elif (exact := kernel.bounds.get("reqntid")) and (*exact, 1, 1)[:3] != launch.block:
        limit = "the shape that it requires (.reqntid)"
        remedy = f"give --block {','.join(map(str, exact))}"
    else:
        return
    cause = f"this launch of {demangle(kernel.name)} breaks {limit}"
    raise module.error(kernel.line, cause, f"{remedy}, or use --kernel")


def _doubts(counts: Counts, used: Resources, launch: Launch) -> Iterator[Notice]:
    if lines := [str(loop.line) for loop in counts.loops if loop.source == "assumed"]:
        cause = f"The code does not say how often the loop(s) at line {', '.join(lines[:10])} run"
        yield Notice("trips", f"{cause}, so they count once", "Give --loops N or --loops LINE=N")
    if used.source == "assumed":
        cause = f"Occupancy assumes {used.registers} registers a thread"
        yield Notice("registers", cause, "Give --registers, or put ptxas on PATH")
    if 0 in counts.shared_bytes.values() and not launch.dynamic_shared_bytes:
        cause = "Occupancy leaves out the shared memory sized at launch"
        yield Notice("shared-memory", cause, "Give --shared")
