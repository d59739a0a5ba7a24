"""The Debian source packages that are built with both clang and greencc, and how to build each.

All are small, and no test here uses the network. A test step compiles nothing.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Package:
    """Shell commands that run in the unpacked source, with CC, CXX and Debian's flags set."""

    system: str
    configure: str
    build: str
    test: str
    answers: tuple[str, ...] = ()
    """Patterns for the files where configure writes what it found."""
    varies: str = ""
    """A regular expression for what is bound to differ in the tests' output, such as times."""
    needs: str = ""
    """The Debian packages to install, besides the build system."""


def _autotools(
    options: str = "",
    build: str = "make -s check TESTS=",
    test: str = "make -s check",
    needs: str = "",
) -> Package:
    """Without static libraries, for which libtool would compile each file a second time."""
    configure = f"./configure --disable-static {options}"
    return Package("Autotools", configure, build, test, ("config.log",), needs=needs)


def _cmake(options: str = "", test: str = "") -> Package:
    """As in Debian's builds, there is no build type, and CPPFLAGS joins the other flags."""
    flags = 'CFLAGS="$CFLAGS $CPPFLAGS" CXXFLAGS="$CXXFLAGS $CPPFLAGS"'
    return Package(
        "CMake",
        f"{flags} cmake -B out -G Ninja -DCMAKE_BUILD_TYPE=None {options}",
        "ninja -C out -j $JOBS",
        f"ctest --test-dir out --no-tests=error --output-on-failure {test}",
        ("out/CMakeCache.txt", "out/CMakeFiles/*/CMake*Compiler.cmake"),
        varies=r" +[\d.]+ sec\b",
    )


def _meson(options: str = "", test: str = "", needs: str = "") -> Package:
    return Package(
        "Meson",
        f"meson setup out --buildtype=plain --wrap-mode=nodownload {options} > answers"
        " || ! cat answers",
        "ninja -C out -j $JOBS",
        f"meson test -C out --no-rebuild --num-processes 1 --print-errorlogs {test}",
        ("answers", "out/*config.h", "out/src/*config.h"),
        varies=r" +\d+\.\d\ds\b",
        needs=needs,
    )


def _make(build: str, test: str, varies: str = "", needs: str = "") -> Package:
    return Package("Make", "true", build, test, varies=varies, needs=needs)


# libffi's whole suite needs DejaGnu and takes minutes. These cover calls, closures and unwinding.
_FFI_TESTS = "call/many.c call/struct1.c call/va_1.c closures/closure_fn0.c closures/unwindtest.cc"
_FFI_BUILD = f"""make -s && for test in {_FFI_TESTS}; do
    case $test in *.cc) compile="$CXX $CXXFLAGS";; *) compile="$CC $CFLAGS";; esac
    $compile $CPPFLAGS $LDFLAGS -I. -Iinclude testsuite/libffi.$test -L.libs -lffi \\
        -o $(basename $test).test || exit
done"""
# A short stress test (threads, load, iterations), then a program with mimalloc preloaded.
_MIMALLOC_TESTS = (
    "-E stress && out/mimalloc-test-stress 8 5 3 > /dev/null 2>&1"
    " && seq 20000 | LD_PRELOAD=$PWD/out/libmimalloc.so sort -r | cksum"
)
_ISAL = 'make -s -f Makefile.unx units="crc raid mem" CC="$CC" CFLAGS_="$CPPFLAGS $CFLAGS"'
_PUGIXML = (
    'make -s BUILD=out CXXFLAGS="$CPPFLAGS $CXXFLAGS" LDFLAGS="$LDFLAGS" SOURCES="src/pugixml.cpp'
    " tests/main.cpp tests/test.cpp tests/allocator.cpp tests/writer_string.cpp"
    ' tests/test_memory.cpp tests/test_xpath_api.cpp"'
)

PACKAGES = {
    "libmspack": _autotools(),
    # The `file` program confines itself with seccomp. The package's tests use only the library.
    "file": _autotools(
        "--enable-libseccomp",
        "make -s && make -s -C tests test",
        "make -s -C tests check && src/file -m magic/magic.mgc tests/*.testfile",
        needs="libseccomp-dev",
    ),
    "libffi": _autotools(
        "--disable-builddir --disable-docs --disable-multi-os-directory"
        ' CFLAGS="$CFLAGS -Wno-error=implicit-function-declaration"',
        _FFI_BUILD,
        "for test in *.test; do LD_LIBRARY_PATH=.libs ./$test || exit; done",
    ),
    "libsigsegv": _autotools("--enable-shared --enable-static"),
    "libmd": _autotools(),
    "libogg": _autotools(build="make -s"),
    # Its C++ library has only examples, and the last of them throws on an invalid file.
    "libconfig": _autotools(
        build="for part in lib tinytest tests examples/c++; do make -s -C $part || exit; done",
        test="(cd tests && ./libconfig_tests) && cd examples/c++"
        " && ./example1 && ./example2 && ./example3 && ! ./example4",
    ),
    "mimalloc": _cmake("-DCMAKE_BUILD_TYPE=Release", _MIMALLOC_TESTS),
    "cmark": _cmake("-DCMARK_STATIC=OFF", "-R 'api_test|spectest_library|regressiontest'"),
    "cjson": _cmake("-DENABLE_CUSTOM_COMPILER_FLAGS=OFF"),
    "jansson": _cmake(
        "-DJANSSON_BUILD_DOCS=OFF -DJANSSON_BUILD_SHARED_LIBS=ON -DJANSSON_EXAMPLES=OFF"
    ),
    "muparser": _cmake("-DENABLE_SAMPLES=OFF -DENABLE_OPENMP=OFF"),
    "double-conversion": _cmake("-DBUILD_SHARED_LIBS=ON -DBUILD_TESTING=ON"),
    "serd": _meson("-Ddocs=disabled", "--suite unit --suite input --suite io_errors"),
    "libpsl": _meson(
        "-Druntime=no -Dbuiltin=false -Dpsl_file=/usr/share/publicsuffix/public_suffix_list.dat",
        needs="publicsuffix",
    ),
    # Runs functions in a copy of the program, whose `main` it overwrites in memory.
    "boxfort": _meson(needs="python3-cram"),
    "libdeflate": _make("make -s all test_programs", "scripts/check.sh"),
    "xxhash": _make(
        "make -s lib xxhsum",
        "./xxhsum -H0 xxhash.[ch] && make -s test-xxhsum-c",
        varies=r"(?<=\(xxhsum\) = )\w+",  # the program's checksum of its own file
    ),
    # Linked statically.
    "scdoc": _make(
        'make -s CFLAGS="$CPPFLAGS $CFLAGS -Wno-error=strict-prototypes"', "make -s check"
    ),
    # Mostly assembly, chosen at run time.
    "libisal": _make(f"{_ISAL} lib slib checks", f"{_ISAL} check", needs="nasm"),
    "pugixml": _make(_PUGIXML, "out/test"),
    "markupsafe": Package(
        "setuptools",
        "true",
        "CIBUILDWHEEL=1 python setup.py -q build_ext --inplace",  # or it falls back to Python
        "PYTHONPATH=src python -m pytest -v -p no:cacheprovider",
        varies=r"=+ (?=\d+ passed)| in [\d.]+s =+",
    ),
}
