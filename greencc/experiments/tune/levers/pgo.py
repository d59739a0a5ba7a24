"""Profile-guided optimisation, and its second, context-sensitive pass after inlining."""

import os
from dataclasses import replace
from pathlib import Path

from greencc.base.errors import Absent, Failed
from greencc.driver.memo import output_of
from greencc.driver.plan import Step
from greencc.driver.tuning import FOLDER, Choice, toolchain_name
from greencc.experiments.tune.bench import Bench
from greencc.experiments.tune.lever import Pointless
from greencc.experiments.tune.recipe import Recipe
from greencc.experiments.tune.result import Variant
from greencc.experiments.tune.shape import Shape
from greencc.experiments.tune.tools import run_step

PROFILE = "pgo.profdata"
_PLAIN, _SENSITIVE = "PGO", "context-sensitive PGO"
# LLVM knows a static function by its source's path, which differs between checkouts.
_PORTABLE = "-static-func-full-module-prefix=false"
_USE = f"-fprofile-use={FOLDER}/{PROFILE}"
_OWN_PROFILE = (
    *("-fprofile-generate", "-fprofile-instr-generate", "-fprofile-instr-use"),
    *("-fcs-profile-generate", "-fprofile-use", "-fprofile-sample-use"),
)
_LATER_LEVERS = ("allocator", "huge-pages", "layout")
"""These leave the instrumented code as it is, so training goes without them."""
_CAVEAT = "Code that the training never ran is optimised for size."


def promise(bench: Bench, shape: Shape) -> float:
    if any(word.startswith(_OWN_PROFILE) for word in bench.builder.project.compile_words()):
        raise Pointless("the build has a profile of its own")
    return 0.15 * shape.own


def candidates(bench: Bench, best: Variant) -> list[Variant]:
    return bench.variants(best, {_PLAIN: trained(bench, best.recipe)})


def sensitive_promise(_: Bench, shape: Shape) -> float:
    return 0.04 * shape.own


def sensitive_candidates(bench: Bench, best: Variant) -> list[Variant]:
    if not best.recipe.choice("pgo"):
        raise Pointless("PGO is needed first, and is not in use")
    return bench.variants(best, {_SENSITIVE: _trained_again(bench, best.recipe)})


def builds_to_retrain(recipe: Recipe) -> int:
    return {_PLAIN: 1, _SENSITIVE: 2}[choice.name] if (choice := recipe.choice("pgo")) else 0


def retrained(bench: Bench, recipe: Recipe) -> Recipe:
    """Return a recipe with a profile of its own code, if it has a profile at all."""
    builds = builds_to_retrain(recipe)
    recipe = trained(bench, recipe) if builds else recipe
    return _trained_again(bench, recipe) if builds > 1 else recipe


def trained(bench: Bench, recipe: Recipe) -> Recipe:
    """Return the recipe with a fresh profile of the training."""
    toolchain, generate = bench.builder.toolchain, "-fprofile-generate"
    common = ("-mllvm", _PORTABLE, *_without_clones(toolchain.major))
    trainer = Choice("pgo", "training", (generate, *common), (generate,))
    folder = _train(bench, recipe.without("lto", *_LATER_LEVERS).using(trainer))
    choice = Choice(
        "pgo",
        _PLAIN,
        # Any other `main` would draw LLVM's warning. The plugin warns of the functions that matter.
        compile=(_USE, *common, "-mllvm", "-no-pgo-warn-mismatch"),
        unless=_OWN_PROFILE,
        files=(PROFILE,),
        toolchain=toolchain_name(toolchain),
        caveat=_CAVEAT,
        folder=str(folder),
    )
    return recipe.using(choice)


def _without_clones(major: int) -> tuple[str, ...]:
    """LLVM specialises functions before it counts, but not for LTO. One profile must serve both."""
    name = "funcspec" if major > 16 else "func-specialization"
    return ("-mllvm", f"-{name}-max-clones=0") if major >= 16 else ()


def _trained_again(bench: Bench, recipe: Recipe) -> Recipe:
    """Count once more after inlining, so that each inlined copy has counts of its own."""
    first = recipe.choice("pgo")
    assert first
    link: tuple[str, ...] = (_USE,)
    if recipe.choice("lto"):  # the linker then inlines, counts and reads the profile
        link += (f"-Wl,-mllvm,{_PORTABLE},--no-lto-pgo-warn-mismatch",)
    generate = "-fcs-profile-generate"
    trainer = replace(first, compile=(*first.compile, generate), link=(*link, generate))
    folder = _train(bench, recipe.without(*_LATER_LEVERS).using(trainer), first)
    return recipe.using(replace(first, name=_SENSITIVE, link=link, folder=str(folder)))


def _train(bench: Bench, trainer: Recipe, earlier: Choice | None = None) -> Path:
    """Run the training on an instrumented build, and return a folder with the merged profile."""
    toolchain, raw, folder = bench.builder.toolchain, bench.new_folder(), bench.new_folder()
    merge = [toolchain.require("llvm-profdata"), "merge", str(raw), "-o", str(folder / PROFILE)]
    if not _has_runtime(toolchain.clang):
        remedy = f"run `sudo apt install libclang-rt-{toolchain.major}-dev`"
        raise Absent("clang's profile runtime is missing", remedy)
    variables = {"LLVM_PROFILE_FILE": f"{raw}/%m.profraw"}
    for script in bench.training:
        status = script.run(trainer, variables, explain=True)
        if status not in (0, bench.behaviour.status):
            raise Failed(f"--train `{script.text}` failed with status {status}", "make it succeed")
    if not bench.training:
        bench.behaviour.observe(bench.builder.build(trainer), variables)
    if not any(path.stat().st_size for path in raw.iterdir()):
        raise Failed("the training wrote no profile", "end the program by `exit`, not by `_exit`")
    merge += [f"{earlier.folder}/{PROFILE}"] if earlier else []
    run_step(Step("merge", merge), str(folder), "merge the training profiles")
    return folder


def _has_runtime(clang: str) -> bool:
    link = output_of([clang, "-###", "-fprofile-generate", os.devnull]) or ""
    return any("clang_rt.profile" in word and os.path.exists(word) for word in link.split('"'))
