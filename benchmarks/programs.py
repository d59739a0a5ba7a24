"""Real programs with a workload each, built as one executable or around a shared library."""

import functools
import hashlib
import random
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks import sources
from benchmarks.commands import FOLDER, GREENCC, SAMPLES, WORKLOADS, Environment, output_of
from greencc.driver.plugin import plugin_path
from greencc.driver.toolchain import find_toolchain

TRAINING_SECONDS = 0.035


@dataclass(frozen=True)
class Program:
    name: str
    main: Path
    library: list[Path]
    flags: list[str]
    arguments: Callable[[float], list[str]]
    """For a run of roughly this many seconds."""

    def build(self, compiler: str, *flags: str, shared: bool = False) -> Path:
        """Kept under build/benchmarks until the plugin changes."""
        key = repr((compiler, flags, shared, compiler == GREENCC and plugin_path(find_toolchain())))
        output = FOLDER / f"{self.name}-{hashlib.sha256(key.encode()).hexdigest()[:10]}"
        if not output.exists():
            self._compile(compiler, flags, shared, output, {})
        return output

    def build_placed(self, shared: bool = False) -> Path:
        """With counters placed by a short run. A .clues file beside it lists its branches."""
        first = self.build(GREENCC, shared=shared)
        output = first.with_name(f"{first.name}-placed")
        if not output.exists():
            profile, places, clues = map(output.with_suffix, (".greencc", ".places", ".clues"))
            recorder = [GREENCC, "run", "-q", "--tracer", "count"]
            output_of(*recorder, "-o", profile, first, *self.arguments(TRAINING_SECONDS))
            output_of(GREENCC, "place", profile, "-o", places)
            clues.unlink(missing_ok=True)
            variables = {"GREENCC_PLACES": str(places), "GREENCC_CLUES": str(clues)}
            self._compile(GREENCC, (), shared, output, variables)
        return output

    def _compile(
        self,
        compiler: str,
        flags: Sequence[str],
        shared: bool,
        output: Path,
        variables: Environment,
    ) -> None:
        FOLDER.mkdir(parents=True, exist_ok=True)
        if self.main.suffix == ".cpp":
            compiler = GREENCC.removesuffix("cc") + "++" if compiler == GREENCC else clang(True)
        command = [compiler, "-O2", "-w", *self.flags, *flags]
        parts = list(self.library)
        if shared:
            parts = [output.with_suffix(".so")]
            library: list[str | Path] = ["-fPIC", "-shared", *self.library, "-lm", "-o", parts[0]]
            output_of(*command, *library, environment=variables)
        output_of(*command, self.main, *parts, "-lm", "-o", output, environment=variables)


def clang(cxx: bool = False) -> str:
    return find_toolchain().driver(cxx)[0]


def lua() -> Program:
    folder = sources.lua()
    library = [path for path in sources.lua_files() if path.name != "lua.c"]
    script = str(WORKLOADS / "mixed.lua")
    # A fixed seed for its hashes, so that every run takes the same path.
    flags = ["-std=c99", "-DLUA_USE_POSIX", "-Dluai_makeseed(L)=1"]
    return Program("lua", folder / "lua.c", library, flags, lambda s: [script, f"{s * 170:.0f}"])


def bzip2() -> Program:
    folder = sources.debian("bzip2")
    parts = ("blocksort", "huffman", "crctable", "randtable", "compress", "decompress", "bzlib")
    library = [folder / f"{part}.c" for part in parts]
    return Program("bzip2", folder / "bzip2.c", library, [], lambda s: ["-c", document(s * 12)])


def libyaml() -> Program:
    folder = sources.debian("libyaml")
    version = [f"-DYAML_VERSION_{part}=0" for part in ("MAJOR", "MINOR", "PATCH")]
    flags = [f"-I{folder}/include", '-DYAML_VERSION_STRING="0"', *version]
    main, library = folder / "tests" / "run-parser.c", sorted(folder.glob("src/*.c"))
    return Program("libyaml", main, library, flags, lambda s: [document(s * 60)])


def tinyxml2() -> Program:
    folder, main = sources.debian("tinyxml2"), WORKLOADS / "catalogue.cpp"
    library = [folder / "tinyxml2.cpp"]
    return Program("tinyxml2", main, library, [f"-I{folder}"], lambda s: [f"{s * 200:.0f}"])


def yaml_cpp() -> Program:
    folder = sources.debian("yaml-cpp")
    main, library = folder / "util" / "parse.cpp", sorted(folder.glob("src/*.cpp"))
    return Program("yaml-cpp", main, library, [f"-I{folder}/include"], lambda s: [document(s * 2)])


def sqlite() -> Program:
    folder = sources.sqlite()
    main, library = folder / "test" / "speedtest1.c", [folder / "sqlite3.c"]
    flags = [f"-I{folder}", "-pthread"]
    return Program("sqlite", main, library, flags, lambda s: ["--memdb", "--size", f"{s * 30:.0f}"])


def leveldb() -> Program:
    folder = sources.debian("leveldb")
    others = re.compile("test|windows|leveldbutil|dumpfile")
    files = (sorted(folder.glob(f"{part}/*.cc")) for part in ("db", "table", "util"))
    library = [path for paths in files for path in paths if not others.search(path.name)]
    flags = [f"-I{folder}", f"-I{folder}/include", "-DLEVELDB_PLATFORM_POSIX", "-DNDEBUG"]
    flags += ["-DLEVELDB_HAS_PORT_CONFIG_H=0", "-fno-exceptions", "-fno-rtti", "-pthread"]
    main = WORKLOADS / "store.cpp"
    return Program("leveldb", main, library, flags, lambda s: [f"{s * 400_000:.0f}"])


def codec() -> Program:
    """stb's JPEG and PNG coders, which are mostly tight loops."""
    flags = [f"-I{sources.debian('libstb')}"]
    return Program("codec", WORKLOADS / "codec.c", [], flags, lambda s: [f"{s * 40:.0f}"])


def sample(source: str, *arguments: str) -> Program:
    """One of the shipped samples, with a fixed amount of work."""
    return Program(Path(source).stem, SAMPLES / source, [], ["-pthread"], lambda _: [*arguments])


def nqueens(threads: int) -> Program:
    main = SAMPLES / "nqueens" / "nqueens.c"
    return Program("nqueens", main, [], ["-pthread"], lambda _: ["14", str(threads)])


PROGRAMS = {"lua": lua, "bzip2": bzip2, "libyaml": libyaml}


@functools.cache
def document(megabytes: float) -> str:
    """A YAML file of made-up records."""
    path, chance = FOLDER / f"records-{megabytes:g}.yaml", random.Random(1)
    words = ["".join(chance.choices("etaoinshrdlu", k=chance.randint(2, 9))) for _ in range(3000)]
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        with open(path, "w") as file:
            while file.tell() < megabytes * 1e6:
                tags, text = (chance.choices(words, k=count) for count in (3, 12))
                file.write(f"- id: {chance.randrange(10**6)}\n  tags: [{', '.join(tags)}]\n")
                file.write(f'  text: "{" ".join(text)}"\n')
    return str(path)
