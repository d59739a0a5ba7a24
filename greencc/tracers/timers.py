"""Samples with per-thread CPU-time timers, from a preloaded library."""

import sysconfig
import zlib
from contextlib import suppress
from pathlib import Path

from greencc import core
from greencc.base.paths import cache_dir, spare_cache_dir
from greencc.core.events import Decoder, set_period
from greencc.tracers.ring import create_ring
from greencc.tracers.sampler import PERIOD_NS, Sampler

LIBRARY = Path(core.__path__[0], "timers" + sysconfig.get_config_var("EXT_SUFFIX")).resolve()
_SEPARATORS = {" ", ":"}


class Timers(Sampler):
    name = "timers"

    def __init__(self, folder: Path, stacks: bool) -> None:
        self._stacks = stacks
        self._path = folder / "timer-ring"
        self._ring = create_ring(self._path)
        set_period(self._ring, PERIOD_NS)
        self._library = _preloadable()

    def prepare(self, environment: dict[str, str]) -> None:
        environment["GREENCC_TIMER_RING"] = str(self._path)
        if self._stacks:
            environment["GREENCC_TIMER_STACKS"] = "1"
        _append(environment, "LD_PRELOAD", str(self._library))
        # GCC's AddressSanitizer refuses to start behind a preloaded library.
        _append(environment, "ASAN_OPTIONS", "verify_asan_link_order=0")

    def drain(self, decoder: Decoder, last: bool) -> None:
        decoder.drain_ring(self._ring, last)

    def close(self) -> None:
        self._ring.close()


def _preloadable() -> Path:
    """LD_PRELOAD cannot quote a space or a colon. A link is kept, for children that live on."""
    if not _SEPARATORS & set(str(LIBRARY)):
        return LIBRARY
    folder = cache_dir("preload")
    if _SEPARATORS & set(folder):
        folder = spare_cache_dir("/tmp", "preload")
    link = Path(folder, f"{zlib.crc32(bytes(LIBRARY)):08x}.so")
    with suppress(FileExistsError):
        link.symlink_to(LIBRARY)
    return link


def _append(environment: dict[str, str], name: str, item: str) -> None:
    environment[name] = f"{environment[name]}:{item}" if environment.get(name) else item
