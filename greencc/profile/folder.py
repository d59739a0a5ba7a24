"""Where profiles go when no file is named, or when the one named cannot be written."""

import json
import os
import re
import time
from contextlib import suppress
from pathlib import Path

from greencc.base.errors import BadInput, GreenccError, NotStored
from greencc.base.files import write_cache
from greencc.base.paths import cache_dir
from greencc.driver.memo import digest
from greencc.profile.model import Profile
from greencc.profile.store import write_profile

FOLDER = Path(".greencc")
_LAST_RUNS = "last-runs"


def new_path(program: str) -> Path:
    """A path that no other run has or will take."""
    try:
        if not FOLDER.is_dir():
            FOLDER.mkdir(exist_ok=True)
            (FOLDER / ".gitignore").write_text("*\n")
    except OSError as error:
        raise NotStored(f"cannot create {FOLDER}: {error.strerror}", "use -o FILE") from error
    name = re.sub(r"[^\w.+-]", "_", os.path.basename(program))[:40]
    return FOLDER / f"{name}-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}.greencc"


def keep_profile(profile: Profile, path: Path) -> None:
    """A run may have taken hours, so if `path` fails, the error says where the profile is."""
    with suppress(OSError):  # the program may have cleaned up too well
        path.parent.mkdir(parents=True, exist_ok=True)
    try:
        write_profile(profile, path)
    except GreenccError as error:
        if rescued := _rescue(profile, f"{path.stem[:50]}-{os.urandom(4).hex()}.greencc"):
            error.remedy += f". The profile was saved as {rescued} instead"
        raise
    for binary in profile.runs[0].objects:
        if binary.instrumented:
            write_cache(_LAST_RUNS, digest(binary.path), json.dumps(str(path.absolute())))


def last_kept(binary: str) -> Path | None:
    """Return where the last profile that a binary took part in was stored, if that is known."""
    with suppress(OSError, ValueError, TypeError, GreenccError):
        return Path(json.loads(Path(cache_dir(_LAST_RUNS), digest(binary)).read_text()))
    return None


def _rescue(profile: Profile, name: str) -> Path | None:
    folders = ["/var/tmp", "/tmp", "/dev/shm"]
    with suppress(GreenccError):
        folders.insert(0, cache_dir("rescued"))
    umask = os.umask(0o077)
    try:
        for path in (Path(folder, name) for folder in folders):
            with suppress(GreenccError):
                write_profile(profile, path)
                return path
        return None
    finally:
        os.umask(umask)


def newest_first(folder: Path = FOLDER) -> list[Path]:
    modified_ns = {}
    for path in folder.glob("*.greencc"):
        with suppress(OSError):
            if path.is_file():
                modified_ns[path] = path.stat().st_mtime_ns
    return sorted(modified_ns, key=modified_ns.__getitem__, reverse=True)


def newest() -> Path:
    for path in newest_first():
        return path
    above = (path for folder in Path.cwd().parents for path in newest_first(folder / FOLDER))
    remedy = "name one, or `greencc run PROGRAM` first"
    if other := next(above, None):
        remedy = f"name one, such as {os.path.relpath(other)}"
    raise BadInput(f"there is no profile in {FOLDER}/", remedy)


def newer_here(path: Path) -> Path | None:
    """Return a later profile in the current folder, as `run -o` leaves one."""
    later = next(iter(newest_first(Path())), None)
    return later if later and later.stat().st_mtime_ns > path.stat().st_mtime_ns else None
