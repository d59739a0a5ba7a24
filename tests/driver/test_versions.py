"""Switching clang with one cache. benchmarks/versions.py builds and runs with each one."""

import shutil
from pathlib import Path

from benchmarks.versions import installed
from greencc.driver.plugin import plugin_path
from greencc.driver.toolchain import find_toolchain


def test_a_link_that_turns_to_another_install_gets_another_plugin(toolchain, monkeypatch):
    """As update-alternatives does. The copy is a second install where a machine has only one."""
    Path("copy/bin").mkdir(parents=True)
    copy = shutil.copy2(toolchain.clang, Path("copy/bin/clang").absolute())
    installs = {Path(clang).resolve() for clang in (toolchain.clang, copy, *installed())}
    link = Path("clang").absolute()
    monkeypatch.setenv("GREENCC_CLANG", str(link))

    def plugin(install):
        link.unlink(missing_ok=True)
        link.symlink_to(install)
        return plugin_path(find_toolchain())

    first = {install: plugin(install) for install in installs}
    assert len(set(first.values())) == len(installs) > 1
    assert {install: plugin(install) for install in reversed(first)} == first
    assert first[Path(toolchain.clang).resolve()] == plugin_path(toolchain)
