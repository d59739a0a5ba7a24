"""Builds real software unchanged with greencc, and compares the result with clang's.

A project's objects are compared, instruction by instruction. A package is built with Debian's
hardening flags, and these are compared: configure's answers, the build's status and diagnostics,
exported symbols, and its tests' output, alone and under `greencc run` with each sampler. Clang's
side of a package is kept in build/benchmarks/real_builds, so a second run builds only greencc's.
"""

import argparse

from benchmarks.real_builds import beside_clang, objects
from benchmarks.real_builds.objects import PROJECTS
from benchmarks.real_builds.packages import PACKAGES

GROUPS = {"projects": list(PROJECTS), "packages": list(PACKAGES)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    known = "; ".join(f"`{group}`, or any of {', '.join(names)}" for group, names in GROUPS.items())
    parser.add_argument("names", nargs="*", metavar="NAME", help=known)
    parser.add_argument("-j", "--jobs", type=int, default=1)
    parser.add_argument("--objects", type=int, help="compare at most this many in each project")
    options = parser.parse_args()
    names = [name for word in options.names or GROUPS for name in GROUPS.get(word, [word])]
    if unknown := set(names) - {*PROJECTS, *PACKAGES}:
        parser.error(f"no project or package named {', '.join(sorted(unknown))}")
    projects = [name for name in names if name in PROJECTS]
    results = [objects.check(name, options.jobs, options.objects) for name in projects]
    if packages := [name for name in names if name in PACKAGES]:
        results.append(beside_clang.check(packages, options.jobs))
    return 0 if all(results) else 1


if __name__ == "__main__":
    raise SystemExit(main())
