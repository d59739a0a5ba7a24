import os
from pathlib import Path

import pytest

from greencc.driver.classify import Command
from greencc.driver.link_report import reported_output
from tests.support.commands import PROGRAMS, sh

TARGET = "lib/CMakeFiles/app.dir/main.c.o"


@pytest.mark.parametrize(
    ("command", "forced", "expected"),
    [
        (f"{TARGET} -o app", None, "app"),
        (f"{TARGET} -o app", False, None),
        ("CMakeFiles/cmTC_1a2b3.dir/probe.c.o -o cmTC_1a2b3", None, None),
        ("main.o -o app", None, None),
        ("main.c", True, "a.out"),
        ("-c main.c", True, None),
        ("-r main.o -o all.o", True, None),
        ("-Xlinker -r main.o -o all.o", True, None),
        ("-### main.o", True, None),
        ("-Wl,--version", True, None),
    ],
)
def test_which_links_are_reported(command, forced, expected):
    assert reported_output(Command(command.split()), forced) == expected


@pytest.mark.parametrize("generator", ["Unix Makefiles", "Ninja"])
def test_cmake_targets_report_and_probes_do_not(generator):
    sources = " ".join(f'"{PROGRAMS}/driver/{name}.c"' for name in ("main", "util"))
    Path("CMakeLists.txt").write_text(
        f"""cmake_minimum_required(VERSION 3.16)
        project(demo C)
        try_compile(built ${{CMAKE_BINARY_DIR}} SOURCES {sources} OUTPUT_VARIABLE said)
        message(STATUS "${{built}} ${{said}}")
        add_executable(app {sources})
        """
    )
    configured = sh("cmake", "-B", "out", "-G", generator, env={**os.environ, "CC": "greencc"})
    assert "-- TRUE" in configured.stdout
    assert "estimate" not in configured.stdout.lower()
    built = sh("cmake", "--build", "out")
    assert "estimate" in (built.stdout + built.stderr).lower()


@pytest.mark.parametrize(
    ("words", "status"),
    [(["util.c", "-o", os.devnull], 0), (["-o", "{out}"], 1)],
)
def test_no_report_without_a_program(tmp_path, words, status):
    words = [word.format(out=tmp_path / "app") for word in words]
    environment = {**os.environ, "GREENCC_REPORT": "1"}
    done = sh("greencc", "main.c", *words, cwd=PROGRAMS / "driver", env=environment, status=status)
    assert "estimate" not in done.stderr.lower()


def test_a_report_that_fails_does_not_fail_the_link():
    flags = ["-static", "-nostdlib", "-fuse-ld=lld", "-Wl,--oformat=binary,-z,norelro"]
    environment = {**os.environ, "GREENCC_REPORT": "1"}
    done = sh("greencc", *flags, PROGRAMS / "driver" / "freestanding.c", env=environment)
    assert Path("a.out").read_bytes()[:4] != b"\x7fELF"
    assert "Traceback" not in done.stderr
