"""Has the linker run the counting pass, since code for LTO is not final until then."""

import os

from greencc.base.errors import GreenccError
from greencc.driver import options
from greencc.driver.classify import Command
from greencc.driver.memo import digest, store
from greencc.driver.plugin import ensure_plugin
from greencc.driver.toolchain import Toolchain

_Additions = tuple[list[str], dict[str, str]]
_CHOOSES_LINKER = ("-fuse-ld=", "--ld-path=", "-B", "-target", "--target=")
_CACHE_OPTIONS = ("--thinlto-cache-dir", "-plugin-opt=cache-dir", "--plugin-opt=cache-dir")
_PROBES_SECTION = b".greencc.probes."


def pass_in_linker(command: Command, toolchain: Toolchain) -> _Additions:
    """Return the options and variables to add. Without them the link is clang's, and uncounted."""
    passed = command.linker_words
    # Partitions would part probes from their counters, and no code is made for an index alone.
    if any("lto-partitions" in word or "thinlto-index-only" in word for word in passed):
        return [], {}
    chosen = command.with_role(options.LINK, options.COMMON, options.BACKEND)
    linker = [word for item in chosen if item.name in _CHOOSES_LINKER for word in item.words]
    try:
        plugin = ensure_plugin(toolchain)
        words, variables = _additions_to_load_plugin(toolchain, plugin, linker)
    except (GreenccError, OSError):
        return [], {}
    # ThinLTO's cache does not know of plugins, and would mix our objects with clang's.
    for option, following in zip(passed, [*passed[1:], ""], strict=False):
        if (words or variables) and option.startswith(_CACHE_OPTIONS):
            name = next(filter(option.startswith, _CACHE_OPTIONS))
            folder = option[len(name) + 1 :] or following
            words = [*words, "-Xlinker", f"{name}={folder}/greencc-{digest(plugin)}"]
    return words, variables


def _additions_to_load_plugin(toolchain: Toolchain, plugin: str, linker: list[str]) -> _Additions:
    """Return the additions that make this linker load the plugin, or none if no way works.

    A linker of another LLVM would crash on the plugin, so each way is tried once on a stub.
    """
    hook = os.path.join(os.path.dirname(plugin), "gold-hook.so")
    preload = ":".join(filter(None, [hook, os.environ.get("LD_PRELOAD")]))
    ways: dict[str, _Additions] = {
        "lld": (["-Xlinker", f"--load-pass-plugin={plugin}"], {}),
        "gold": ([], {"LD_PRELOAD": preload, "GREENCC_LINK_PLUGIN": plugin}),
    }
    answer = os.path.join(os.path.dirname(plugin), f"linker-{toolchain.linker_identity(linker)}")
    if not os.path.exists(answer):
        from greencc.driver.plugin_build import build_gold_hook

        for name, way in ways.items():
            is_ready = name == "lld" or build_gold_hook(toolchain, hook)
            if is_ready and _counts_a_stub(toolchain, plugin, linker, way):
                store(name.encode(), answer)
                return way
        return [], {}
    with open(answer) as file:
        return ways[file.read()]


def _counts_a_stub(toolchain: Toolchain, plugin: str, linker: list[str], way: _Additions) -> bool:
    import subprocess

    from greencc.base.cleanup import scratch_folder

    with scratch_folder() as folder:
        stub = folder / "stub.so"
        command = [toolchain.clang, f"-fpass-plugin={plugin}", *linker, "-O1", "-flto", "-fPIC"]
        done = subprocess.run(
            [*command, "-shared", "-nostdlib", *way[0], "-x", "c", "-", "-o", stub],
            input=b"void stub(void) {}",
            env=os.environ | way[1] | {"GREENCC_FOR_LTO": "1"},
            capture_output=True,
        )
        return not (done.returncode or done.stderr) and _PROBES_SECTION in stub.read_bytes()
