"""Names the code that has no binary, and says where names are missing or in doubt."""

import os
from collections.abc import Iterator

from greencc.attribute.code import RanFile
from greencc.attribute.shares import Tally, total
from greencc.base.notices import Notice
from greencc.binary.debug_files import LINES, file_with, stale_debug_files
from greencc.binary.debuginfod import servers
from greencc.binary.demangling import demangle, demangle_rest
from greencc.binary.jit_map import JitMap
from greencc.binary.origin import is_system_binary
from greencc.profile import model
from greencc.tracers.tracer import MappedFile


def name_generated(
    file: MappedFile, by_address: dict[int, Tally], calls: set[int], jit_map: JitMap
) -> RanFile:
    """Name the code that a JIT made. `calls` has the addresses that sampled stacks pass through."""
    names, reused = jit_map.look_up({*by_address, *calls})
    ran = RanFile(file, file.path, jit_map=jit_map)
    ran.names = {address: demangle(name) for address, name in names.items()}
    for address, tally in by_address.items():
        name = ran.names.get(address)
        (ran.named.setdefault(name, Tally()) if name else ran.unknown).add(tally)
    ran.doubtful = total(by_address[address] for address in reused if address in by_address)
    return ran


def finish_names(run: model.Run) -> None:
    names = demangle_rest(function.name for function in run.functions)
    for function in run.functions if names else ():
        function.name = names.get(function.name, function.name)


def advise_on_jit_map(file: RanFile, jit_map: JitMap, notable_joules: float) -> Iterator[Notice]:
    if bad := jit_map.bad_lines:
        others = f" and {len(bad) - 1:,} more" if bad[1:] else ""
        yield Notice(
            "jit-map-lines",
            f"In {jit_map.path}, line {bad[0]}{others} could not be read, so some generated code "
            "may have no name",
            "Write each line as START SIZE NAME, with the numbers in hexadecimal",
        )
    if file.doubtful.joules > notable_joules:
        yield Notice(
            "jit-addresses-reused",
            f"{jit_map.path} gives several names to addresses that hold "
            f"{file.doubtful.samples:,} samples, and has no times. Those go to the last name",
            "Keep the runtime from moving or freeing its code",
        )


def advise_on_symbols(file: RanFile, notable_joules: float) -> Iterator[Notice]:
    if not (binary := file.binary):
        return
    name = os.path.basename(file.path)
    unnamed = file.functions[[index for index, symbol in enumerate(file.symbols) if not symbol]]
    nameless = unnamed["joules"].sum() + unnamed["traced_joules"].sum()
    system = is_system_binary(file.path)
    if not (system or file_with(binary.elf, LINES)) and (stale := stale_debug_files(binary.elf)):
        yield Notice(
            "debug-file-stale",
            f"{stale[0]} is damaged or of another build than {name}, so it was not used",
            "Make it again with `objcopy --only-keep-debug`",
            name,
        )
    elif binary.symbols.stripped and nameless + file.unknown.joules > notable_joules:
        remedy = "Install its debug package" if system else "Build it without -s or strip"
        example = " (libc6-dbg)" if name.startswith(("libc.", "libm.", "ld-")) else ""
        server = ", or set DEBUGINFOD_URLS" if system and not servers() else ""
        yield Notice(
            "stripped",
            f"{name} is stripped, so some functions have no name",
            f"{remedy}{example}{server}",
            name,
        )
