"""A stripped program's names and lines, from files that binutils made."""

import http.server
import lzma
import os
import shutil
import threading
from pathlib import Path

import pytest

from greencc.binary import debug_files, debuginfod
from greencc.binary.binary import Binary
from greencc.binary.elf import Elf
from greencc.binary.lines import locate
from tests.support.commands import PROGRAMS, build, function, profile, sh, warned

SOURCE = "symbols/grinds.c"


@pytest.fixture(autouse=True)
def _own_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("GREENCC_CACHE", str(tmp_path / "cache"))
    for name in ("XDG_CACHE_HOME", "DEBUGINFOD_CACHE_PATH", "PERF_BUILDID_DIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(debug_files, "_DEBUG_FOLDER", str(tmp_path / "debug"))
    monkeypatch.setattr(debuginfod, "_failed_servers", set())


@pytest.fixture
def split(built):
    """Make `app` and `symbols`, and return the address of the function that does the work."""

    def make(name="grind", build_id="sha1", link=True):
        whole = built(SOURCE, "-g", f"-DWORK={name}", f"-Wl,--build-id={build_id}", compiler="gcc")
        sh("objcopy", "--only-keep-debug", whole, "symbols")
        sh("objcopy", "--strip-all", *["--add-gnu-debuglink=symbols"] * link, whole, "app")
        return address_of(whole, name)

    return make


def address_of(path, name):
    lines = sh("nm", path).stdout.splitlines()
    return next(int(line.split()[0], 16) for line in lines if line.endswith(f" {name}"))


def name_at(address, path="app"):
    return Binary(path).symbols.find(address).symbol


@pytest.mark.parametrize(
    ("place", "link"),
    [
        ("symbols", True),
        (".debug/symbols", True),
        ("debug{here}/symbols", True),
        ("app.debug", False),
        ("debug{here}/app.debug", False),
        ("debug/.build-id/{start}/{rest}.debug", False),
        ("home/.debug/.build-id/{start}/{rest}/debug", False),
        ("home/.cache/debuginfod_client/{start}{rest}/debuginfo", False),
    ],
)
def test_each_usual_place(split, place, link):
    address, build_id = split(link=link), Elf("app").build_id
    os.rename("symbols", "aside")
    assert name_at(address) is None
    os.renames("aside", place.format(here=os.getcwd(), start=build_id[:2], rest=build_id[2:]))
    assert name_at(address) == "grind"
    assert locate(Elf("app"), [address])[address][-1].file == str(PROGRAMS / SOURCE)


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_another_builds_debug_file_is_not_used(split, build_id):
    split("other", build_id)
    os.rename("symbols", "others")
    address = split("grind", build_id)
    assert name_at(address) == "grind"
    os.rename("others", "symbols")
    assert name_at(address) is None
    assert locate(Elf("app"), [address]) == {address: []}


def test_a_damaged_debug_file_is_named(split):
    split()
    os.truncate("symbols", 1000)
    assert warned(profile("./app"), f"{os.getcwd()}/symbols is damaged or of another build")


@pytest.mark.parametrize("kept", [1, 0.5])
def test_mini_debug_info(split, kept):
    address = split(link=False)
    sh("objcopy", "--strip-all", "--keep-symbol=grind", "symbols", "mini")
    packed = lzma.compress(Path("mini").read_bytes(), preset=0)
    Path("mini.xz").write_bytes(packed[: int(len(packed) * kept)])
    sh("objcopy", "--add-section", ".gnu_debugdata=mini.xz", "app")
    assert name_at(address) == ("grind" if kept == 1 else None)


def test_a_symbol_without_a_size_names_only_the_entry_that_starts_at_it():
    entry = ".cfi_startproc; nop; nop; ret; .cfi_endproc\n"
    Path("a.s").write_text(f".globl sizeless\nsizeless: {entry}{entry}")
    sh("gcc", "-shared", "-Wa,--noexecstack", "a.s", "-o", "a.so")
    first = Binary("a.so").symbols.find(address_of("a.so", "sizeless") + 1)
    assert (first.symbol, name_at(first.address + first.size, "a.so")) == ("sizeless", None)


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A debuginfod on the loopback interface. It serves the file `served`, if there is one."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            own.asked.append(self.path)
            if not (file := tmp_path / "served").exists():
                return self.send_error(own.refusal)
            self.send_response(200)
            self.send_header("Content-Length", str(file.stat().st_size + own.missing_bytes))
            self.end_headers()
            self.wfile.write(file.read_bytes())

        def log_message(self, *_):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as own:
        own.asked, own.refusal, own.missing_bytes = [], 404, 0
        own.url = f"http://127.0.0.1:{own.server_port}"
        threading.Thread(target=own.serve_forever, args=(0.01,), daemon=True).start()
        yield own
        own.shutdown()


def test_a_server_is_asked_only_if_the_user_named_it(split, server, monkeypatch):
    split(link=False)
    os.rename("symbols", "served")
    assert warned(profile("./app"), "app is stripped") and not server.asked
    monkeypatch.setenv("DEBUGINFOD_URLS", f"ima:ignore {server.url}/")
    assert function(profile("./app"), "grind")["file"] == str(PROGRAMS / SOURCE)
    wanted = f"/buildid/{Elf('app').build_id}/debuginfo"
    debug_files.fetch_debug_file(Elf("app"))
    assert server.asked.count(wanted) == 1


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("absent", None),
        ("failing", "HTTP Error 500"),
        ("other", "another build id"),
        ("short", "cut short"),
        ("large", "over 100 bytes"),
    ],
)
def test_a_server_that_fails_costs_only_the_names(split, server, monkeypatch, capsys, fault, said):
    address = split(link=False)
    monkeypatch.setenv("DEBUGINFOD_URLS", server.url)
    monkeypatch.setenv("DEBUGINFOD_MAXSIZE", "100" * (fault == "large"))
    server.refusal, server.missing_bytes = 500 if fault == "failing" else 404, fault == "short"
    if fault not in ("absent", "failing"):
        shutil.copy(build(SOURCE, compiler="gcc") if fault == "other" else "symbols", "served")
    debug_files.fetch_debug_file(Elf("app"))
    assert name_at(address) is None
    error = capsys.readouterr().err
    assert said in error if said else not error
    if fault in ("absent", "failing"):
        debug_files.fetch_debug_file(Elf("app"))
        assert len(server.asked) == 1
