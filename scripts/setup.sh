# shellcheck shell=bash
# Sourced by ./demo and ./check, from the top of the checkout. Installs only what is missing.

fail() {
    echo "error: $*" >&2
    exit 1
}

as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    elif command -v sudo >/dev/null && { sudo -n true 2>/dev/null || sudo -v; }; then
        sudo "$@"
    else
        fail "installing Debian packages needs root; docs/guides/installing.md has a route without it"
    fi
}

refresh_package_lists() {
    [ -z "${refreshed:-}" ] || return 0
    refreshed=1
    # One dead third-party source fails this, though the lists that matter have arrived.
    as_root apt-get update -qq || true
}

apt_install() {
    local missing=() package
    for package in "$@"; do
        dpkg-query -W -f='${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
            missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    echo "Installing ${missing[*]}" >&2
    refresh_package_lists
    as_root env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300 \
        install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Sets $llvm to the suffix of LLVM's packages: -19, or nothing where the release lacks that.
install_compilers() {
    case $(uname -sm) in
    "Linux x86_64" | "Linux aarch64") ;;
    *) fail "greencc needs 64-bit Linux on x86-64 or AArch64, and this is $(uname -sm)" ;;
    esac
    command -v apt-get >/dev/null ||
        fail "this script needs Debian or Ubuntu; docs/guides/installing.md has the routes for other systems"
    llvm=-19
    if ! command -v clang-19 >/dev/null; then
        refresh_package_lists
        apt-cache show clang-19 >/dev/null 2>&1 || llvm=
    fi
    # Without libc6-dbg, the functions behind memcpy and strcmp have no name in a report.
    apt_install ca-certificates g++ libc6-dbg python3-dev python3-venv \
        "clang$llvm" "llvm$llvm" "llvm$llvm-dev"
}

# A .venv that was moved, or whose Python has gone, is made again.
make_venv() {
    ! .venv/bin/pip --version >/dev/null 2>&1 || return 0
    python3 -c 'import sys; sys.exit(sys.version_info < (3, 10))' ||
        fail "greencc needs Python 3.10 or later, and python3 is $(python3 -V); see docs/guides/installing.md"
    python3 -m venv --clear .venv
}

# Runs `pip install ARGUMENTS` in .venv, unless it has for the same arguments and $watched files.
pip_install() {
    local stamp
    # shellcheck disable=SC2154
    stamp=$({ echo "$PWD $*" && find "${watched[@]}" -type f ! -name '*.pyc' ! -name '*.so' -print0 |
        sort -z | xargs -0 sha256sum; } | sha256sum)
    make_venv
    if [ "$stamp" != "$(cat .venv/installed 2>/dev/null)" ]; then
        echo "Installing greencc into .venv" >&2
        # The launchers that pip wrote before 25.2 import `re`, which slows every compile.
        .venv/bin/pip install --quiet 'pip>=25.2'
        .venv/bin/pip install --quiet "$@"
        echo "$stamp" >.venv/installed
    fi
    export PATH="$PWD/.venv/bin:$PATH"
}
