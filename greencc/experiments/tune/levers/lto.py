"""Link-time optimisation, with lld."""

from greencc.base.errors import Absent
from greencc.driver.toolchain import Toolchain
from greencc.driver.tuning import Choice
from greencc.experiments.tune.bench import Bench
from greencc.experiments.tune.result import Variant
from greencc.experiments.tune.shape import Shape

THIN, FULL = "ThinLTO", "full LTO"
_CAVEAT = "Objects and static libraries hold LLVM bitcode, so only clang with lld can link them."


def promise(_: Bench, shape: Shape) -> float:
    return 0.06 * shape.own


def candidates(bench: Bench, best: Variant) -> list[Variant]:
    choices = (choice(bench.builder.toolchain, name) for name in (FULL, THIN))
    return bench.variants(best, {one.name: best.recipe.using(one) for one in choices})


def choice(toolchain: Toolchain, name: str) -> Choice:
    if toolchain.tool("ld.lld") is None:
        raise Absent("lld is missing", f"run `sudo apt install lld-{toolchain.major}`")
    flag = "-flto=thin" if name == THIN else "-flto=full"
    return Choice("lto", name, (flag,), (flag, "-fuse-ld=lld"), caveat=_CAVEAT)
