"""Link-time optimisation, with lld."""

from greencc.base.errors import Absent
from greencc.driver.toolchain import Toolchain
from greencc.driver.tuning import Choice
from greencc.experiments.tune.bench import Bench
from greencc.experiments.tune.result import Variant
from greencc.experiments.tune.shape import Shape

THIN, FULL = "ThinLTO", "full LTO"
_FAT_SINCE = 18
_CAVEAT = (
    "Objects hold only LLVM bitcode, so the build needs lld, and AR, NM and RANLIB set to this "
    "clang's llvm-ar, llvm-nm and llvm-ranlib."
)


def promise(_: Bench, shape: Shape) -> float:
    return 0.06 * shape.own


def candidates(bench: Bench, best: Variant) -> list[Variant]:
    choices = (choice(bench.builder.toolchain, name) for name in (FULL, THIN))
    return bench.variants(best, {one.name: best.recipe.using(one) for one in choices})


def choice(toolchain: Toolchain, name: str) -> Choice:
    flags: tuple[str, ...] = ("-flto=thin" if name == THIN else "-flto=full",)
    # With machine code beside the bitcode, any archiver, nm or linker can read an object.
    if is_fat := toolchain.major >= _FAT_SINCE:
        flags += ("-ffat-lto-objects",)
    caveat = "Links need lld." if is_fat else _CAVEAT
    return Choice("lto", name, flags, (*flags, *lld_flags(toolchain)), caveat=caveat)


def lld_flags(toolchain: Toolchain) -> tuple[str, ...]:
    if toolchain.tool("ld.lld") is None:
        raise Absent("lld is missing", f"run `sudo apt install lld-{toolchain.major}`")
    return "-fuse-ld=lld", "-Wl,--undefined-version"  # GNU ld lets a script name absent symbols
