import os
import subprocess
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support.commands import sh


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """TMPDIR, which every test here must leave empty."""
    folder = tmp_path / "témp\n'dir"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    yield folder
    assert not list(folder.iterdir())
    assert not list(tmp_path.rglob("*.tmp"))


@pytest.fixture
def app(built):
    sh("cp", built("misbehaves.c", "-pthread"), "app")
    return "./app"


@pytest.fixture
def disk(tmp_path):
    """A file system of 24 MiB at `path` for commands behind `launcher`, and at `seen` for us."""
    path = tmp_path / "disk"
    path.mkdir()
    script = 'mount -t tmpfs -o size=24m none "$0" && echo mounted && read _'
    as_root = ["-r"] if os.geteuid() else []
    command = ["unshare", *as_root, "-m", "sh", "-c", script, path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("file systems cannot be mounted here")
        seen = Path(f"/proc/{holder.pid}/root{path}")

        def fill(spare_bytes=0):
            status = os.statvfs(seen)
            with suppress(OSError):  # a recorder may be taking the last of it
                (seen / "filler").write_bytes(
                    bytes(status.f_bavail * status.f_frsize - spare_bytes)
                )

        user = ["-U", "--preserve-credentials"] if as_root else []
        launcher = ["nsenter", "-t", str(holder.pid), *user, "-m", f"--wd={tmp_path}"]
        yield SimpleNamespace(path=path, seen=seen, launcher=launcher, fill=fill)
        assert not [name for name in os.listdir(seen) if "greencc-" in name]
