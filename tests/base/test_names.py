import io

import pytest

from greencc.base.names import short_name, short_names
from greencc.reports.terminal import Page

STRING = "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >"
# Each with its own name, which no width may cut.
NAMES = {
    "nlohmann::json_abi_v3::basic_json<std::map, std::vector>::assert_invariant(bool) const": (
        "assert_invariant"
    ),
    f"void std::allocator_traits<std::allocator<{STRING} > >::destroy<{STRING} >({STRING}*)": (
        "destroy"
    ),
    "Matrix<double, 3ul>::operator<<(std::pair<int, int>)": "operator<<",
    "Less<unsigned long>::operator()(unsigned long, int)": "operator()",
    "maths::Fraction::operator/(maths::Fraction const&) const": "operator/",
    "big::Number::operator unsigned long() const": "operator unsigned long",
    "void (*ns::pick<int, long>(int))(int)": "pick",
    "decltype ({parm#1}+{parm#2}) ns::add<int, (3)>(2)>(int, int)": "add",
    "std::enable_if<(2)<(3), int>::type ns::fill<int>(int)": "fill",
    "non-virtual thunk to (anonymous namespace)::Shape::~Shape()": "~Shape",
    f"app::run({STRING} const&)::{{lambda(int)#1}}::operator()(int) const": "run",
    "shop::Cart@store::add(int) [clone .cold]": "add",
    "<demo::jobs::Job as demo::traits::Build>::run::{{closure}}": "run",
    "core::ptr::drop_in_place::<alloc::vec::Vec<u8>>": "drop_in_place",
    "JS:*fibonacci /home/me/app/index.js:10:3": "JS:*fibonacci",
    "src/deep/folder/parser.cpp:100": "parser.cpp:100",
    "a_c_function_with_a_very_long_name": "a_c_function_with_a_very_long_name",
}


@pytest.mark.parametrize(("name", "own"), NAMES.items(), ids=NAMES.values())
def test_no_width_cuts_a_functions_own_name(name, own):
    least = len(short_name(name, 0))
    assert least <= len(own) + len("::{lambda#1}::operator()")
    for width in range(len(name)):
        assert own in short_name(name, width)
        assert len(short_name(name, width)) <= max(width, least)
    assert short_name(name, len(name)) == name


@pytest.mark.parametrize(
    ("name", "short"),
    [
        ("std::vector<int, std::allocator<int> >::size() const", "std::vector<int>::size() const"),
        ("Less<unsigned long>::operator()(unsigned long, int)", "Less<…>::operator()(…)"),
        ("llvm::Value* llvm::cast<llvm::Value>(llvm::User*)", "llvm::cast<Value>(User*)"),
        ("one::two::three::four::Class::method(int)", "…::four::Class::method(int)"),
        ("computeKnownBits(int) [clone .llvm.3439703550637356148]", "computeKnownBits(int)"),
        ("load the index of all the words (again)", "load the index of all the words"),
    ],
)
def test_what_matters_least_goes_first(name, short):
    assert short_name(name, 30) == short


def _instantiations():
    values = ["geometry::Point", "geometry::Point*", "other::Point", STRING, "int", "long"]
    table = "containers::HashTable<containers::Slot<{0}, {1}>, containers::Hasher<{0}> >"
    names = [table.format(key, value) for key in values for value in values]
    return [f"{name}::rehash(unsigned long){end}" for name in names for end in ("", " const")]


@pytest.mark.parametrize("width", [1, 20, 40, 60, 100])
def test_names_that_differ_still_differ(width):
    names = _instantiations()
    short = short_names([*names, names[0]], width)
    assert len(set(short)) == len(names) and short[0] == short[-1]
    assert all("rehash" in text and len(text) <= max(width, len("rehash [99]")) for text in short)


def test_instantiations_are_told_apart_by_their_arguments():
    tree = "std::_Rb_tree<int, std::pair<int const, app::{0}>, std::less<int> >::_M_erase(int)"
    mesh, light = short_names([tree.format("Mesh"), tree.format("Light")], 32)
    assert "_Rb_tree<…Mesh…>::_M_erase" in mesh and "_Rb_tree<…Light…>::_M_erase" in light


@pytest.mark.parametrize("two_names", [False, True])
@pytest.mark.parametrize("columns", [70, 120, 700])
def test_a_listing_uses_the_terminals_width(monkeypatch, columns, two_names):
    monkeypatch.setenv("COLUMNS", str(columns))
    names = _instantiations()[::7]
    rows = [["1 J", "5%", name, name if two_names else "table.h:12"] for name in names]
    Page(file := io.StringIO()).listing(["J", "%", "A", "B"], rows, [1] * len(rows), two_names)
    lines = file.getvalue().splitlines()[1:]
    assert len(set(lines)) == len(names)
    assert all(line.count("rehash") == 1 + two_names for line in lines)
    assert min(columns * 0.8, 250) < max(map(len, lines)) <= columns
    if columns == 700 and not two_names:
        assert all(name in line for name, line in zip(names, lines, strict=True))
