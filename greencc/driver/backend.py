"""Tells `llc` and the assembler what clang's own back end would have been told.

Bitcode records neither the relocation model nor the section layout, and their defaults differ by
distribution and version. So they are read from the `-cc1` command that clang's driver would run.
"""

_LEVELS = {"-O0": "-O0", "-O1": "-O1", "-Og": "-O1", "-O2": "-O2", "-Os": "-O2", "-Oz": "-O2"}
_LLC_SWITCHES = {
    "-ffunction-sections": "-function-sections",
    "-fdata-sections": "-data-sections",
    "-faddrsig": "-addrsig",
    "-fno-use-init-array": "-use-ctors",
}
_FULL_DEBUG_INFO = {f"-debug-info-kind={kind}" for kind in ("constructor", "limited", "standalone")}


def backend_flags(cc1: list[str]) -> tuple[list[str], list[str]] | None:
    """Flags for `llc` and for `llvm-mc`, or None for a target that the chain does not know."""
    after = {word: cc1[index + 1] for index, word in enumerate(cc1[:-1])}
    triple = after.get("-triple", "")
    if not triple.startswith(("x86_64-", "aarch64-")) or not triple.endswith(("-gnu", "-musl")):
        return None
    level = next((_LEVELS.get(word, word) for word in cc1 if word.startswith("-O")), "-O0")
    cpu = after.get("-target-cpu", "generic")
    llc = [level, f"-relocation-model={after.get('-mrelocation-model', 'pic')}", f"-mcpu={cpu}"]
    llc += [flag for switch, flag in _LLC_SWITCHES.items() if switch in cc1]
    if level != "-O0" and not _FULL_DEBUG_INFO.isdisjoint(cc1):
        llc.append("-emit-call-site-info")

    # `llc` has already checked inline assembly. What is left is a warning about clang's own line
    # tables, in which system headers have no checksum.
    assembler = [f"-triple={triple}", "-no-warn"]
    if triple.startswith("x86_64-"):
        # The assembler takes any x86 instruction. The CPU only decides which no-ops pad the code.
        assembler.append(f"-mcpu={after.get('-tune-cpu', cpu)}")
    else:
        features = [cc1[index + 1] for index, word in enumerate(cc1) if word == "-target-feature"]
        target = [f"-mattr={','.join(features)}"] if features else []
        llc += target
        assembler += [f"-mcpu={cpu}", *target]
    assembler += [word for word in cc1 if word.startswith("-dwarf-version=")]
    if "-mrelax-all" in cc1:
        assembler.append("-mc-relax-all")
    return llc, assembler


def parse_assembly_once(llc: list[str], assembler: list[str]) -> None:
    """Change the two commands so that `llc` passes inline assembly on unread.

    It would make a new parser for every probe. The assembler must then be heard.
    """
    llc[1:1] = ["-no-integrated-as", "-binutils-version=none"]
    assembler.remove("-no-warn")


def without_false_warning(complaint: bytes) -> bytes:
    """Drop the warning about clang's own line tables, with its quoted line and its caret."""
    lines = complaint.splitlines(keepends=True)
    while lines and lines[0].rstrip().endswith(b"warning: inconsistent use of MD5 checksums"):
        del lines[:3]
    return b"".join(lines)
