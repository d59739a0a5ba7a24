"""Puts the heap on transparent huge pages, which saves page faults and TLB misses."""

import shutil
from pathlib import Path

from greencc.driver.plan import Step
from greencc.driver.tuning import FOLDER, Choice, toolchain_name
from greencc.experiments.tune.bench import Bench
from greencc.experiments.tune.lever import Pointless
from greencc.experiments.tune.levers.allocator import require_usual_allocator
from greencc.experiments.tune.result import Variant
from greencc.experiments.tune.shape import Shape
from greencc.experiments.tune.tools import run_step

_SETTING = Path("/sys/kernel/mm/transparent_hugepage/enabled")
_SOURCE, _OBJECT = "huge_pages.c", "huge_pages.o"
_PAGES_IN_A_HUGE_ONE = 512
_CAVEAT = "The heap grows 2 MiB at a time and is seldom given back, so memory use may rise."
FILES = (_OBJECT, _SOURCE)


def promise(bench: Bench, shape: Shape) -> float:
    require_usual_allocator(bench)
    if not _SETTING.exists() or "[never]" in _SETTING.read_text():
        raise Pointless("this kernel has transparent huge pages off")
    if shape.page_faults is not None and shape.page_faults < _PAGES_IN_A_HUGE_ONE:
        raise Pointless(f"the program has only {shape.page_faults} page faults")
    return 0.03


def candidates(bench: Bench, best: Variant) -> list[Variant]:
    toolchain, folder = bench.builder.toolchain, bench.new_folder()
    allocator = chosen.name if (chosen := best.recipe.choice("allocator")) else "glibc"
    shutil.copyfile(Path(__file__).with_name(_SOURCE), folder / _SOURCE)
    # An object joins any link, where a source would be compiled with the link's options.
    command = [toolchain.clang, "-O2", "-fPIC", f"-D{allocator.upper()}", "-c", _SOURCE]
    run_step(Step("clang", command), str(folder), f"compile {_SOURCE}")
    choice = Choice(
        "huge-pages",
        "huge pages",
        libraries=("-Xlinker", f"{FOLDER}/{_OBJECT}"),
        files=FILES,
        toolchain=toolchain_name(toolchain),
        caveat=_CAVEAT,
        folder=str(folder),
    )
    return bench.variants(best, {choice.name: best.recipe.using(choice)})
