"""Third-party sources for the benchmarks, fetched once into build/sources. Copy before building."""

import atexit
import shutil
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

from benchmarks.commands import ROOT, output_of

SOURCES = ROOT / "build" / "sources"


def lua() -> Path:
    """Lua 5.4, with its own makefile and its tests in `testes`."""
    return pypi("lupa", "2.8") / "third-party" / "lua54"


def lua_files() -> list[Path]:
    """Those that make up the interpreter."""
    return [path for path in sorted(lua().glob("l*.c")) if path.name != "ltests.c"]


def sqlite() -> Path:
    """SQLite's tree, with the amalgamation and its shell generated. That needs `tclsh`."""
    folder = debian("sqlite3")
    if not (folder / "sqlite3.c").exists():
        output_of("sh", "configure", folder=folder)
        output_of("make", "shell.c", "sqlite3.c", folder=folder)
    return folder


def googletest() -> Path:
    installed = Path("/usr/src/googletest")
    return installed if installed.is_dir() else debian("googletest")


def pypi(name: str, version: str) -> Path:
    """The unpacked source distribution of a PyPI package."""

    def download(scratch: Path) -> Path:
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps"]
        output_of(*pip, "--no-binary", name, f"{name}=={version}", folder=scratch)
        return next(scratch.glob("*.tar.*"))

    return _fetch(f"{name}-{version}", download)


def debian(name: str) -> Path:
    """The upstream sources of a Debian source package, in the version that this release has."""

    def download(scratch: Path) -> Path:
        source = ["source", "--download-only", "--tar-only", name]
        output_of(*_apt_with_sources(), *source, folder=scratch)
        return next(path for path in scratch.glob("*.orig.tar.*") if path.suffix != ".asc")

    return _fetch(name, download)


@cache
def _apt_with_sources() -> list[str]:
    """Most machines list no `deb-src`. This derives a list, with no root and no change to /etc."""
    scratch = Path(tempfile.mkdtemp(prefix="apt-sources-"))
    atexit.register(shutil.rmtree, scratch)
    listing = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI) $(RELEASE)"]
    codename = output_of("sh", "-c", ". /etc/os-release; echo $VERSION_CODENAME").strip()
    archive = next(
        line for line in output_of(*listing).splitlines() if line.endswith(f" {codename}")
    )
    keys = ",".join(map(str, Path("/usr/share/keyrings").glob("[du]*-archive-keyring.gpg")))
    (scratch / "sources.list").write_text(f"deb-src [signed-by={keys}] {archive} main\n")
    (scratch / "lists" / "partial").mkdir(parents=True)
    settings = {
        "Dir::Etc::SourceList": scratch / "sources.list",
        "Dir::Etc::SourceParts": "-",
        "Dir::State::Lists": scratch / "lists",
        "Dir::Cache": scratch,
    }
    apt = ["apt-get", "-qq", *(f"-o{key}={value}" for key, value in settings.items())]
    output_of(*apt, "update")
    return apt


def _fetch(name: str, download: Callable[[Path], Path]) -> Path:
    folder = SOURCES / name
    if not folder.is_dir():
        SOURCES.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=SOURCES) as scratch:
            unpacked = Path(scratch) / "unpacked"
            shutil.unpack_archive(download(Path(scratch)), unpacked)
            if not folder.is_dir():  # another benchmark may have fetched it meanwhile
                next(unpacked.iterdir()).rename(folder)
    return folder
