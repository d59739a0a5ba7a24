import os
import time
from pathlib import Path

import pytest

from greencc.record.commit import commit_of
from tests.support.commands import profile, sh

ask = commit_of.__wrapped__


def git(*arguments):
    return sh("git", "-c", "user.name=T", "-c", "user.email=t@example.invalid", *arguments).stdout


def script(path, text):
    Path(path).write_text(f"#!/bin/sh\n{text}\n")
    Path(path).chmod(0o755)


@pytest.fixture(autouse=True)
def repository(monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    git("init")
    assert ask(".") is None
    Path("file").write_text("one")
    git("add", "file")
    git("commit", "-m", "First")
    git("commit", "--allow-empty", "-m", "Café\n\nparent 123")


def test_a_profile_has_its_commit():
    head, parent, seconds = git("log", "-1", "--format=%H %P %ct").split()
    expected = {"hash": head, "committed_at": int(seconds), "subject": "Café", "parents": [parent]}
    expected["top"] = str(Path.cwd())
    assert profile("true")["commit"] == expected | {"dirty": False}
    Path("file").write_text("two")
    assert ask(".").dirty


def test_the_repository_is_only_read():
    script(".git/hooks/post-index-change", "touch ran")
    git("config", "core.fsmonitor", ".git/hooks/post-index-change")
    os.utime("file", (1, 1))
    index = Path(".git/index").read_bytes()
    assert ask(".").dirty is False
    assert Path(".git/index").read_bytes() == index
    assert not Path("ran").exists()


def test_a_missing_or_stuck_git_is_no_trouble(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert ask(".") is None
    script(tmp_path / "git", "/bin/sleep 60")
    began = time.monotonic()
    assert ask(".") is None
    assert time.monotonic() - began < 30
