#!/usr/bin/env bash
# Checks the format of all C and C++, and compiles it with warnings as errors.
# The argument is the suffix of LLVM's programs, such as -19.
set -euo pipefail
cd "$(dirname "$0")/.."
llvm=${1:-}
strict=(-fsyntax-only -Wall -Wextra -Werror)
include=(-D__GREENCC__ -Ipass_plugin/include)
python=$(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))')
sources() { find "${@:2}" -name "*.$1" -print0; }

for suffix in c cpp h; do
    sources "$suffix" cython_core greencc pass_plugin samples tests | xargs -0 "clang-format$llvm" -n -Werror
done
for arch in x86_64 aarch64; do
    "clang$llvm" "${strict[@]}" "--target=$arch-linux-gnu" -ffreestanding -DUSES_TLS \
        pass_plugin/runtime/runtime.c
done
for allocator in GLIBC MIMALLOC JEMALLOC TCMALLOC; do
    "clang$llvm" "${strict[@]}" "-D$allocator" greencc/experiments/tune/levers/huge_pages.c
done
sources c cython_core samples | xargs -0 "clang$llvm" "${strict[@]}" "${include[@]}"
sources cpp samples | xargs -0 "clang++$llvm" "${strict[@]}" "${include[@]}"
"clang++$llvm" "${strict[@]}" -std=c++17 -fno-exceptions \
    -isystem "$("llvm-config$llvm" --includedir)" pass_plugin/*.cpp
"clang++$llvm" "${strict[@]}" -std=c++17 -isystem "$python" -Icython_core build/cython/cython_core/*.cpp
