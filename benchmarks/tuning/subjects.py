"""Real projects for `greencc tune`, each with a training input, another to judge by, and tests."""

import random
import shlex
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks import sources
from benchmarks.commands import FOLDER, WORKLOADS
from benchmarks.programs import document


@dataclass(frozen=True)
class Subject:
    source: Path
    program: str
    """Its path in the build folder."""
    training: list[str]
    """Each is what follows the program in a shell command."""
    judged: list[str]
    test: str
    """A shell command for the build folder, in which $SOURCE is the source folder."""
    cmake: str = ""
    """A CMake project around the source, which is in `source`. Without it, make builds in place."""
    test_targets: list[str] = field(default_factory=list)
    edits: dict[str, tuple[str, str]] = field(default_factory=dict)
    """A text to replace in a file."""
    options: list[str] = field(default_factory=list)
    """For `greencc tune`."""


def lua() -> Subject:
    # Its makefile is the developers' own, with -march=native and warnings that only GCC knows.
    flags = "-O2 -std=c99 -DLUA_USE_LINUX '-Dluai_makeseed(L)=1' $(TUNE_CFLAGS)"
    settings = f"CFLAGS= {flags}\nMYLDFLAGS= -Wl,-E $(TUNE_LDFLAGS)\nMYLIBS= -ldl\nAR= ar rc"
    return Subject(
        sources.lua(),
        "lua",
        [f"{shlex.quote(str(WORKLOADS / 'mixed.lua'))} 20"],
        [str(WORKLOADS / "ledger.lua"), "12"],
        "cd testes && ../lua -e_U=true all.lua",
        edits={"makefile": ("AR= ar rc", settings)},
    )


def bzip2() -> Subject:
    folder = sources.debian("bzip2")
    settings = "CFLAGS=-O2 $(BIGFILES) $(TUNE_CFLAGS)\nLDFLAGS=$(TUNE_LDFLAGS)"
    return Subject(
        folder,
        "bzip2",
        [f"-c {shlex.quote(str(folder / name))}" for name in ("manual.ps", "manual.xml")],
        ["-c", document(2)],
        "make test",
        test_targets=["bzip2recover"],
        edits={"Makefile": ("CFLAGS=-Wall -Winline -O2 -g $(BIGFILES)", settings)},
    )


def libyaml() -> Subject:
    return Subject(
        sources.debian("libyaml"),
        "source/run-loader",
        [shlex.quote(_settings(1))],
        [document(5)],
        "ctest --test-dir source --no-tests=error",
        cmake="add_subdirectory(source)",
        test_targets=["test-version", "test-reader"],
    )


def tinyxml2() -> Subject:
    folder = sources.debian("tinyxml2")
    return Subject(
        folder,
        "reprint",
        [f"{shlex.quote(str(folder / 'resources' / 'dream.xml'))} 20"],
        [_catalogue(), "30"],
        "ctest --test-dir source --no-tests=error",
        cmake=f"""set(tinyxml2_BUILD_TESTING ON CACHE BOOL "")
add_subdirectory(source)
add_executable(reprint "{WORKLOADS}/reprint.cpp")
target_link_libraries(reprint tinyxml2)""",
        test_targets=["xmltest"],
    )


def sqlite() -> Subject:
    return Subject(
        sources.sqlite(),
        "speedtest1",
        ["--memdb --size 3", "--memdb --size 1 --testset cte"],
        ["--memdb", "--size", "10", "--testset", "orm"],
        "./mptester test.db $SOURCE/mptest/multiwrite01.test",
        cmake="""add_library(sqlite source/sqlite3.c)
target_include_directories(sqlite PUBLIC source)
add_executable(speedtest1 source/test/speedtest1.c)
add_executable(mptester source/mptest/mptest.c)
target_link_libraries(speedtest1 sqlite)
target_link_libraries(mptester sqlite)""",
        test_targets=["mptester"],
        options=["--ignore-output"],  # it prints its own timings
    )


def leveldb() -> Subject:
    tests = ["db/db_test", "db/log_test", "db/recovery_test", "table/table_test", "util/cache_test"]
    return Subject(
        sources.debian("leveldb"),
        "store",
        ["30000 2 200"],
        ["80000", "1", "50"],
        "./tests --gtest_filter=-*Randomized*:*MultiThreaded*:*Sparse*:*Repeated*:*Bloom*",
        cmake=f"""set(LEVELDB_BUILD_TESTS OFF CACHE BOOL "")
set(LEVELDB_BUILD_BENCHMARKS OFF CACHE BOOL "")
add_subdirectory(source)
add_executable(store "{WORKLOADS}/store.cpp")
target_compile_options(store PRIVATE -fno-rtti)
target_link_libraries(store leveldb)
add_executable(tests source/util/testutil.cc)
foreach(name {" ".join(tests)})
  get_filename_component(stem ${{name}} NAME)
  target_sources(tests PRIVATE source/${{name}}.cc)
  set_source_files_properties(source/${{name}}.cc PROPERTIES COMPILE_DEFINITIONS main=${{stem}})
endforeach()
target_include_directories(tests PRIVATE source ${{CMAKE_BINARY_DIR}}/source/include)
target_compile_options(tests PRIVATE -fno-rtti -DLEVELDB_PLATFORM_POSIX -O0 -w)
target_link_libraries(tests leveldb gtest_main gmock gtest benchmark)""",
        test_targets=["tests"],
    )


def yaml_cpp() -> Subject:
    tests = (f"source/test/integration/{name}_test.cpp" for name in ("node_spec", "load_node"))
    return Subject(
        sources.debian("yaml-cpp"),
        "source/util/parse",
        [shlex.quote(_settings(0.1))],
        [document(0.3)],
        "./tests",
        cmake=f"""add_subdirectory(source)
add_executable(tests {" ".join(tests)} source/test/integration/emitter_test.cpp)
target_include_directories(tests PRIVATE source/test)
target_compile_options(tests PRIVATE -O0 -w)
target_link_libraries(tests yaml-cpp gtest_main gmock gtest)""",
        test_targets=["tests"],
    )


SUBJECTS: dict[str, Callable[[], Subject]] = {
    make.__name__.replace("_", "-"): make
    for make in (lua, bzip2, libyaml, tinyxml2, sqlite, leveldb, yaml_cpp)
}


def _settings(megabytes: float) -> str:
    """A YAML file of nested settings, in another style than `document`."""
    path, chance = FOLDER / f"settings-{megabytes:g}.yaml", random.Random(2)
    words = ["".join(chance.choices("abcdefgmpqw", k=chance.randint(3, 12))) for _ in range(500)]
    FOLDER.mkdir(parents=True, exist_ok=True)
    with open(path, "w") as file:
        while file.tell() < megabytes * 1e6:
            a, b, c, *rest = chance.choices(words, k=9)
            file.write(
                f"- name: {a}  # {b}\n  limits: {{low: {chance.randrange(99)}, on: [{c}]}}\n"
            )
            file.write(f'  paths:\n    - /{a}/{b}\n    - "{" ".join(rest)}"\n')
    return str(path)


def _catalogue() -> str:
    path, chance = FOLDER / "catalogue.xml", random.Random(3)
    books = (
        f'<book id="{n}" shelf="{chance.randrange(99)}"><title>Heat &amp; light, part {n}</title>'
        f'<author name="A. Writer"/><pages>{chance.randrange(900)}</pages></book>\n'
        for n in range(3000)
    )
    FOLDER.mkdir(parents=True, exist_ok=True)
    path.write_text(f"<catalogue>\n{''.join(books)}</catalogue>\n")
    return str(path)
