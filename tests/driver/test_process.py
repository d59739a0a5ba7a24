"""greencc as a process: terminals, signals, its environment and the plugin cache."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support.commands import PROGRAMS, ROOT, sh

SOURCES = PROGRAMS / "driver"
UTIL = SOURCES / "util.c"
GREENCC = Path(sys.executable).parent / "greencc"


def with_variables(**variables):
    inherited = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
    return inherited | {name: str(value) for name, value in variables.items()}


def script(path, body):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def on_terminal(*command):
    listen, speak = os.openpty()
    with subprocess.Popen(command, stderr=speak, env=with_variables(TERM="xterm")):
        os.close(speak)
        shown = b""
        with contextlib.suppress(OSError):
            while chunk := os.read(listen, 4096):
                shown += chunk
    os.close(listen)
    return shown


def test_errors_appear_once_in_colour_on_a_terminal(toolchain):
    shown = on_terminal("greencc", "-c", SOURCES / "broken.c")
    assert shown == on_terminal(toolchain.clang, "-c", SOURCES / "broken.c")
    assert b"\x1b[" in shown
    assert shown.count(b"undeclared identifier") == 1


def children_of(pid):
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if int(stat.read_text().rpartition(")")[2].split()[1]) == pid:
                found.append(stat.parent)
    return found


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_nothing_behind(tmp_path, number):
    flags = ["-std=c++17", "-fconstexpr-steps=2000000000", "-x", "c++"]
    with subprocess.Popen(
        ["green++", *flags, UTIL, SOURCES / "slow.cpp"],
        env=with_variables(TMPDIR=tmp_path),
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as compiler:
        steps = []
        while len(steps) < 5 and compiler.poll() is None:
            time.sleep(0.01)
            steps = children_of(compiler.pid) if list(tmp_path.glob("util-*.o")) else []
        compiler.send_signal(number)
        assert compiler.communicate()[1] == b""
    assert compiler.returncode == -number
    assert len(steps) == 5  # with the janitor
    assert not [step for step in steps if step.exists()]
    assert not list(tmp_path.iterdir())


def test_a_python_without_memfd_create_takes_the_chain():
    code = "import os, greencc.main; vars(os).pop('memfd_create', None); greencc.main.greencc()"
    done = sh(sys.executable, "-c", code, "-c", UTIL, env=with_variables(GREENCC_VERBOSE=1))
    assert "greencc: fused" not in done.stderr
    assert Path("util.o").read_bytes().startswith(b"\x7fELF")


def test_a_cold_cache_is_filled_once(tmp_path, toolchain):
    # A plugin that compiles in no time, in a copy of the package; locking does not depend on it.
    shutil.copytree(ROOT / "greencc", "greencc", ignore=shutil.ignore_patterns("*.so"))
    Path("pass_plugin/runtime").mkdir(parents=True)
    Path("pass_plugin/runtime/runtime.c").write_text("int runtime;\n")
    Path("pass_plugin/runtime/core.c").write_text("void core(void) {}\n")
    Path("pass_plugin/Plugin.cpp").write_text("int plugin;\n")
    clang = script(tmp_path / "bin" / "logger", f'echo "$@" >> log\nexec {toolchain.clang} "$@"')
    code = "from greencc.driver import plugin as p, toolchain as t\n"
    code += "print(p.ensure_plugin(t.find_toolchain()))"
    environment = with_variables(GREENCC_CACHE=tmp_path / "cache", GREENCC_CLANG=clang)
    callers = [
        subprocess.Popen([sys.executable, "-c", code], env=environment, stdout=subprocess.PIPE)
        for _ in range(6)
    ]
    (library,) = {caller.communicate()[0].decode().strip() for caller in callers}
    assert Path("log").read_text().count("Plugin.cpp") == 1
    built = sorted(path.name for path in Path(library).parent.iterdir())
    runtimes = [f"runtime-{isa}{tls}.bc" for isa in ("aarch64", "x86_64") for tls in ("", "_tls")]
    assert built == ["greencc-plugin.so", *runtimes]


@pytest.mark.parametrize(
    ("variables", "remedy"),
    [
        ({"GREENCC_PIPELINE": "fast"}, "set it to chain or fused"),
        ({"GREENCC_PROBES": "no"}, "set it to on or off"),
        ({"GREENCC_REPORT": "yes"}, "set it to 1 or 0"),
        ({"GREENCC_CLANG": "/absent/clang"}, "names no clang"),
        ({"GREENCC_CLANG": GREENCC}, "names no clang"),
        ({"GREENCC_CLANG": "/bin/true"}, "not a working clang"),
        ({"GREENCC_CLANG": "", "PATH": "/absent"}, "sudo apt install clang-19 llvm-19-dev"),
    ],
)
def test_a_bad_environment_gets_one_line(variables, remedy):
    done = sh(GREENCC, "-c", UTIL, env=with_variables(**variables), status=1)
    assert remedy in done.stderr
    assert done.stderr.count("\n") == 1


@pytest.mark.parametrize("probes", ["on", "off"])
def test_clang_without_llvm_gets_the_install_command(tmp_path, toolchain, probes):
    Path("bin").mkdir()
    Path("lib").symlink_to(Path(toolchain.folder, "..", "lib"))
    shutil.copy(Path(toolchain.folder, "clang"), "bin/clang")
    environment = with_variables(
        GREENCC_CLANG="bin/clang", GREENCC_PROBES=probes, GREENCC_CACHE=tmp_path
    )
    assert toolchain.install_command in sh(GREENCC, "-c", UTIL, env=environment, status=1).stderr


def test_stand_ins_on_path_are_not_used(tmp_path):
    for name in ("opt", "llc", "llvm-mc", "as", "clang-19"):
        script(tmp_path / "bin" / name, "exit 9")
    Path("bin/clang").symlink_to(GREENCC)
    path = f"{tmp_path / 'bin'}:{os.environ['PATH']}"
    done = sh("bin/clang", "-c", UTIL, env=with_variables(PATH=path, GREENCC_VERBOSE=1))
    assert "greencc: chain" in done.stderr
    assert "greencc: fused" not in done.stderr


def test_a_wrapper_that_calls_back_is_refused(tmp_path):
    loop = script(tmp_path / "clang", 'exec greencc "$@"')
    done = sh("greencc", "--version", env=with_variables(GREENCC_CLANG=loop), status=1)
    assert "calls greencc again" in done.stderr


def test_an_object_from_ccache_links_with_any_driver(tmp_path):
    environment = with_variables(CCACHE_DIR=tmp_path / "ccache")
    for _ in range(2):
        Path("util.o").unlink(missing_ok=True)
        sh("ccache", "greencc", "-c", UTIL, "-o", "util.o", env=environment)
    assert "cache_hit\t1" in sh("ccache", "--print-stats", env=environment).stdout
    assert b"greencc" in Path("util.o").read_bytes()
    sh("gcc", SOURCES / "main.c", "util.o", "-o", "app")
    assert sh("./app").stdout.startswith("hello")


@pytest.mark.parametrize(("flags", "present"), [([], True), (["-g0"], False)])
def test_line_tables_are_added_unless_the_command_chooses(flags, present):
    sh("greencc", *flags, "-c", UTIL)
    assert (b".debug_line" in Path("util.o").read_bytes()) is present


def test_start_up_imports_nothing_heavy():
    code = "import sys, greencc.main, greencc.driver.main, greencc.driver.execute\n"
    loaded = sh(sys.executable, "-S", "-c", code + "print(*sys.modules)", cwd=ROOT).stdout.split()
    assert not {"re", "enum", "typing", "subprocess", "collections", "hashlib"} & set(loaded)
