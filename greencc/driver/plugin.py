"""Finds the pass plugin that was built for an LLVM install, and has it built on first use."""

import os

from greencc.base.paths import cache_dir, shipped
from greencc.base.release import __version__
from greencc.driver.memo import digest
from greencc.driver.toolchain import CHAIN_TOOLS, Toolchain

LIBRARY = "greencc-plugin.so"


def ensure_plugin(toolchain: Toolchain) -> str:
    """The plugin's path. The first call for an install, or for changed sources, builds it."""
    path = plugin_path(toolchain)
    if not os.path.exists(path):
        from greencc.driver.plugin_build import build_once

        build_once(toolchain, path)
    return path


def plugin_path(toolchain: Toolchain) -> str:
    """Where the plugin is, or will be. Builds nothing."""
    key = digest(toolchain.identity, source_digest())
    return os.path.join(cache_dir("plugin"), key, LIBRARY)


def source_digest() -> str:
    return digest(__version__, *_contents(shipped("pass_plugin")))


def missing_parts(toolchain: Toolchain) -> list[str]:
    """What the plugin or the chain needs and lacks; `toolchain.install_command` supplies it."""
    tools = [
        name
        for name in (*CHAIN_TOOLS, "llvm-config", "llvm-objcopy")
        if toolchain.tool(name) is None
    ]
    return tools if toolchain.has_headers else [*tools, "LLVM headers"]


def _contents(folder: str) -> list[bytes]:
    contents = []
    for name in sorted(os.listdir(folder)):
        path = f"{folder}/{name}"
        if name.endswith((".cpp", ".c", ".h")):
            with open(path, "rb", buffering=0) as file:
                contents.append(file.read())
        elif os.path.isdir(path):
            contents += _contents(path)
    return contents
