"""Builds that need no plan, to set beside ours."""

from greencc.base.errors import Absent
from greencc.driver.inline_plan import DEFAULT_THRESHOLD
from greencc.driver.plan import Step
from greencc.experiments.inline.behaviour import Behaviour
from greencc.experiments.inline.builder import Builder, Recipe
from greencc.experiments.inline.tools import run_step

REFERENCES = {
    "O3": "-O3",
    "thinlto": "ThinLTO",
    "pgo": "PGO",
    "blanket": f"blanket threshold {DEFAULT_THRESHOLD}",
}
"""What each is called in a report, by the name that `--reference` takes."""


def reference_recipe(name: str, builder: Builder, behaviour: Behaviour) -> Recipe:
    if name == "O3":
        return Recipe(flags=("-O3",))
    if name == "blanket":
        return Recipe(flags=("-mllvm", f"-inline-threshold={DEFAULT_THRESHOLD}"))
    if name == "thinlto":
        if (lld := builder.toolchain.tool("ld.lld")) is None:
            major = builder.toolchain.major
            raise Absent("lld is missing", f"run `sudo apt install lld-{major}`")
        return Recipe(flags=("-flto=thin", "-fuse-ld=lld", f"--ld-path={lld}"))
    return _trained(builder, behaviour)


def _trained(builder: Builder, behaviour: Behaviour) -> Recipe:
    raw, merged = builder.scratch / "training", builder.scratch / "training.profdata"
    merge = [builder.toolchain.require("llvm-profdata"), "merge", str(raw), "-o", str(merged)]
    trainer = builder.build(Recipe(flags=("-fprofile-generate",)))
    behaviour.observe(trainer, variables={"LLVM_PROFILE_FILE": f"{raw}/%m.profraw"})
    run_step(Step("merge", merge), str(builder.scratch), "merge the training profiles")
    return Recipe(flags=(f"-fprofile-use={merged}",))
