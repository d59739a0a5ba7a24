#!/usr/bin/env bash
# Installs the last commit by each route into a new environment, and does the main job with it.
#
#   scripts/check_installs.sh [wheel] [sdist] [git] [conda]
#
# The default is the first three, which need clang, CMake and Make. conda needs only micromamba.
# PYTHON names the interpreter. Run this as an ordinary user, or nothing is read-only.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
python=${PYTHON:-python3}
work=$(mktemp -d)
trap 'chmod -R u+w "$work"; rm -rf "$work"' EXIT
cd "$work"
unset "${!GREENCC_@}" PYTHONPATH
export GREENCC_CACHE="$work/la mémoire" TMPDIR="$work/les éphémères" GREENCC_CONFIG=$work/none
export PIP_DISABLE_PIP_VERSION_CHECK=1
mkdir "$TMPDIR"

build_distributions() {
    [ ! -d dist ] || return 0
    git clone -q "$checkout" "le dépôt"
    "$python" -m venv builder
    builder/bin/pip install -q build
    builder/bin/python -m build --outdir dist "le dépôt" >build.log 2>&1 || { cat build.log && false; }
    rm -rf "le dépôt" builder
}

# main_job LOCALE [LAUNCHER]
main_job() (
    cd "$(mktemp -d -p "$work")"
    echo -n "$route, $("$prefix/bin/python" -V), LC_ALL=$1: "
    PATH=$prefix/bin:$PATH LC_ALL=$1 "${@:2}" "$prefix/bin/python" \
        "$checkout/tests/install/main_job.py" ${2:+timers}
)

[ $# -gt 0 ] || set -- wheel sdist git
for route in "$@"; do
    prefix="$work/$route installé"
    case $route in
    wheel) build_distributions; from=(dist/*.whl) ;;
    sdist) build_distributions; from=(dist/*.tar.gz) ;;
    git) from=("git+file://${checkout// /%20}") ;;
    conda) from=("git+file://${checkout// /%20}") prefix=$work/conda ;; # its scripts break on spaces
    *) echo "There is no route $route; name wheel, sdist, git or conda" >&2 && exit 2 ;;
    esac
    if [ "$route" = conda ]; then
        micromamba create -q -y -p "$prefix" -c conda-forge \
            python pip clangxx=19 llvmdev=19 gxx binutils cmake make git
    else
        "$python" -m venv "$prefix"
    fi
    PATH=$prefix/bin:$PATH "$prefix/bin/python" -m pip install -q "${from[@]}"
    chmod -R a-w "$prefix"

    main_job C.UTF-8
    PATH=$prefix/bin:$PATH greencc "$checkout/tests/programs/refuses_perf.c" -o refuses_perf
    main_job C "$work/refuses_perf"
done
