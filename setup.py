"""Builds the native parts, and installs the top-level source folders inside the package."""

import os
import runpy
import shutil
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_py import build_py

SHIPPED = ["cmake_integration", "pass_plugin", "samples"]

if reason := runpy.run_path("greencc/base/release.py")["refusal"]():
    raise SystemExit(f"error: {reason}")


class BuildAfresh(build_py):
    """Setuptools ships whatever an earlier build left, and a stale source breaks the plugin."""

    def run(self) -> None:
        shutil.rmtree(Path(self.build_lib, "greencc"), ignore_errors=True)
        super().run()


def optimised(variable: str) -> list[str]:
    """Flags that yield to a level in the builder's CFLAGS or CXXFLAGS."""
    chosen = any(flag.startswith("-O") for flag in os.environ.get(variable, "").split())
    return [] if chosen else ["-O2", "-g0"]


core = [
    Extension(
        f"greencc.core.{source.stem}",
        [str(source)],
        include_dirs=["cython_core"],
        depends=[str(header) for header in Path("cython_core").glob("*.h")],
        language="c++",
        extra_compile_args=["-std=c++17", *optimised("CXXFLAGS"), "-fno-strict-aliasing"],
    )
    for source in sorted(Path("cython_core").glob("*.pyx"))
]

# Not a Python module but a library to preload. It is built here so that sampling needs no compiler.
timers = Extension(
    "greencc.core.timers",
    sorted(map(str, Path("cython_core/timers").glob("*.c"))),
    depends=["cython_core/records.h", "cython_core/timers/timers.h"],
    libraries=["dl", "pthread"],
    extra_link_args=["-Wl,-z,now"],  # a signal handler must not enter the loader
    extra_compile_args=[*optimised("CFLAGS"), "-fvisibility=hidden"],
)

# A library for `perf script` to load, which makes decoding Intel PT several times faster.
dlfilter = Extension(
    "greencc.core.dlfilter",
    ["cython_core/dlfilter.c"],
    depends=["cython_core/branch_record.h"],
    extra_compile_args=[*optimised("CFLAGS"), "-fvisibility=hidden"],
)

setup(
    # find_namespace_packages would walk the whole checkout, and round any loop of links in it.
    packages=[
        ".".join(folder.parts if name == "greencc" else ["greencc", *folder.parts])
        for name in ["greencc", *SHIPPED]
        for folder in Path(name).glob("**/")
        if "__pycache__" not in folder.parts
    ],
    package_dir={f"greencc.{name}": name for name in SHIPPED},
    package_data={"": ["*.c", "*.css", "*.html", "*.js", "*.json", "*.pyi", "py.typed"]}
    | {f"greencc.{name}": ["**/*"] for name in SHIPPED},
    data_files=[("share/cmake/GreenCC", ["cmake_integration/locator/GreenCCConfig.cmake"])],
    cmdclass={"build_py": BuildAfresh},
    options={"build_ext": {"parallel": len(os.sched_getaffinity(0))}},
    ext_modules=[
        *cythonize(core, build_dir="build/cython", include_path=["cython_core"], language_level=3),
        timers,
        dlfilter,
    ],
)
