"""Links an installed allocator, which then serves `malloc` and `new` in the whole process."""

import os

from greencc.driver.classify import Command
from greencc.driver.memo import output_of
from greencc.driver.tuning import Choice, has_usual_allocator
from greencc.experiments.tune.bench import Bench
from greencc.experiments.tune.lever import Pointless
from greencc.experiments.tune.result import Skipped, Variant
from greencc.experiments.tune.shape import Shape

_ALLOCATORS = {
    "mimalloc": (("libmimalloc.so.3", "libmimalloc.so.2"), "libmimalloc-dev"),
    "jemalloc": (("libjemalloc.so.2",), "libjemalloc-dev"),
    "tcmalloc": (("libtcmalloc_minimal.so.4",), "libgoogle-perftools-dev"),
}
"""The names that each is loaded by, and Debian's package."""
_LEAST_SHARE = 0.01


def promise(bench: Bench, shape: Shape) -> float:
    require_usual_allocator(bench)
    if shape.allocator < _LEAST_SHARE:
        raise Pointless(f"allocation takes {shape.allocator:.1%} of the energy")
    return shape.allocator / 2


def require_usual_allocator(bench: Bench) -> None:
    if not has_usual_allocator(Command(bench.builder.project.links[-1].words)):
        raise Pointless("the program is static, or has an allocator of its own")


def candidates(bench: Bench, best: Variant) -> list[Variant]:
    recipes = {}
    for name, (sonames, package) in _ALLOCATORS.items():
        if soname := next((one for one in sonames if _is_installed(bench, one)), None):
            # A C++ program may name no function of it, and the linker would then drop it.
            flags = ("-Wl,--push-state,--no-as-needed,-Bdynamic", f"-l:{soname}", "-Wl,--pop-state")
            caveat = f"The program needs {soname} wherever it runs, and may use more memory."
            choice = Choice("allocator", name, libraries=flags, caveat=caveat)
            recipes[name] = best.recipe.using(choice)
        else:
            remedy = f"run `sudo apt install {package}`"
            bench.skipped.append(Skipped(name, "it is not installed", remedy))
    return bench.variants(best, recipes)


def _is_installed(bench: Bench, soname: str) -> bool:
    found = output_of([bench.builder.toolchain.clang, f"-print-file-name={soname}"]) or ""
    folders = ["/usr/local/lib", *filter(None, os.environ.get("LIBRARY_PATH", "").split(":"))]
    return os.path.isabs(found) or any(os.path.exists(f"{one}/{soname}") for one in folders)
