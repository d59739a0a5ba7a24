from pathlib import Path

import pytest

from greencc.binary.demangling import demangle, demangle_rest, is_rust
from greencc.driver.toolchain import find_toolchain
from tests.support.commands import clang, function, profile, sh, warned

HASH = "17h0123456789abcdefE"
RUST = {
    f"_ZN35_$LT$demo..Job$u20$as$u20$Build$GT$3run{HASH}": "<demo::Job as Build>::run",
    f"_ZN4demo4main28_$u7b$$u7b$closure$u7d$$u7d${HASH}.llvm.12": "demo::main::{{closure}}",
    f"_ZN4core29drop$LT$$LP$u8$C$$RF$a$RP$$GT{HASH}": "core::drop<(u8,&a)$GT",
    f"_ZN4demo8caf$ue9${HASH}.cold": "demo::café.cold",
    "_RNvCs1234_4demo5grind": "demo::grind",
    "_RINvCs1234_4demo4sortRShEB2_.llvm.7": "demo::sort::<&[u8]>",
}


def names_of(symbols):
    names = [demangle(symbol) for symbol in symbols]
    rest = demangle_rest(names)
    return [rest.get(name, name) for name in names]


def test_rust():
    assert names_of(RUST) == list(RUST.values())
    assert all(map(is_rust, RUST)) and not is_rust("_ZN4demo5grindEv")


def test_what_only_looks_mangled_stays_as_it_is():
    symbols = ["_Reset", "_RNv", "_Zebra", f"_ZN99demo{HASH}", "main", "_R two\nlines", "é"]
    assert names_of(symbols) == symbols


def test_modules_and_concepts_as_clang_mangles_them():
    if find_toolchain().major < 16:
        pytest.skip("this clang does not mangle module names as the ABI now has them")
    Path("shop.cppm").write_text(
        "export module shop;\n"
        "template <class T> concept Small = sizeof(T) < 8;\n"
        "export template <class T> requires Small<T> T twice(T a) { return a + a; }\n"
        "export int total(int n) { return twice(n); }\n"
    )
    sh(clang(cxx=True), "-std=c++20", "-c", "shop.cppm", "-o", "shop.o")
    names = names_of(sh("nm", "-j", "--defined-only", "shop.o").stdout.split())
    assert "total@shop(int)" in names and any(" twice@shop<int>(" in name for name in names)


def test_rust_in_a_mixed_program_is_not_taken_for_cxx():
    old, *_, new, _ = RUST
    Path("foreign.c").write_text(
        f'void old(void) __asm__("{old}"), new(void) __asm__("{new}");\n'
        "void old(void) { for (volatile int i = 0; i < 50000000; i++); }\n"
        "void new(void) { old(); }\nvoid entry(void) { new(); }\n"
    )
    Path("main.c").write_text("void entry(void); int main(void) { entry(); }")
    sh(clang(), "-c", "foreign.c")
    sh("greencc", "main.c", "foreign.o", "-o", "app")
    document = profile("./app")
    assert function(document, RUST[old])["joules"] > 0
    assert function(document, RUST[new])["inclusive_joules"] > 0
    assert not warned(document, "green++")
