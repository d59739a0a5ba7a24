"""Keeps the parts of the image, each until what it was made from changes."""

import shutil
from collections.abc import Callable
from pathlib import Path

from benchmarks.commands import ROOT
from greencc.driver.memo import digest

FOLDER = ROOT / "build" / "real-kernel"


def made(folder: Path, inputs: list[str], make: Callable[[Path], None]) -> Path:
    """Return the folder, once `make` has filled it for these inputs."""
    stamp, key = _stamp(folder), digest(*inputs)
    if not (folder.is_dir() and stamp.exists() and stamp.read_text() == key):
        print(f"Making {folder}", flush=True)
        stamp.unlink(missing_ok=True)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        make(folder)
        stamp.write_text(key)
    return folder


def identity(folder: Path) -> str:
    """Changes whenever `made` fills the folder again."""
    return str(_stamp(folder).stat().st_mtime_ns)


def _stamp(folder: Path) -> Path:
    return folder.with_name(f"{folder.name}.made")
