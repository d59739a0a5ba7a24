"""Says why greencc gave some of a binary's sources no probes, from the notes that they left."""

from collections.abc import Iterator

from greencc.base.notices import Notice
from greencc.base.words import first_of
from greencc.binary.probes import Probes

_AWAITS_LINK = "LTO"


def why_skipped(name: str, probes: Probes) -> Iterator[Notice]:
    if unlinked := [source for source, reason in probes.skipped if reason == _AWAITS_LINK]:
        yield Notice(
            "lto-not-counted",
            f"In {name}, {first_of(unlinked)} had -flto and got no counters, because the linker "
            "did not run greencc's pass",
            _to_count_lto(probes.flags),
            name,
        )
    if skipped := [pair for pair in probes.skipped if pair[1] != _AWAITS_LINK]:
        reasons = " and ".join(sorted({reason for _, reason in skipped}))
        yield Notice(
            "counters-skipped",
            f"In {name}, {first_of([source for source, _ in skipped])} had to be compiled without "
            f"counters because of {reasons}. That code is only sampled",
            "build without it for exact counts",
            name,
        )


def _to_count_lto(builds: list[str]) -> str:
    if any(flags.startswith("clang 14.") for flags in builds):
        return "That needs clang 15 or later; choose one with GREENCC_CLANG"
    if any({"-O0", "-flto=thin"} <= set(flags.split()) for flags in builds):
        return "ThinLTO runs no such pass at -O0, so link with -O1 or more"
    return (
        "Link with `greencc -flto`, and -fuse-ld=lld if that is not enough. Another driver needs "
        "-fuse-ld=lld -Wl,--load-pass-plugin=$(greencc plugin)"
    )
