import os
import shutil
from pathlib import Path

import pytest

from tests.docs.pages import example
from tests.support.commands import SAMPLES, sh


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Enters a user's git checkout, which has two commits, and a home of its own for settings."""
    shutil.copytree(Path(__file__).with_name("project"), "project")
    monkeypatch.chdir("project")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GREENCC_CONFIG", str(tmp_path / "config"))
    Path("greencc.cmake").write_text(example("docs/guides/cmake.md", "cmake", "find_package"))
    Path("energy.toml").write_text(example("docs/guides/gate.md", "toml"))
    Path("example.plan").write_text(example("docs/guides/inlining.md", "", "greencc-inline-plan"))
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    commit = ["commit", "--allow-empty", "-m", "Work"]
    for arguments in (["init", "-b", "main"], ["add", "."], commit, commit):
        sh(*git, *arguments)
    Path(".git/info/exclude").write_text("*\n")
    Path("samples").symlink_to(SAMPLES)
