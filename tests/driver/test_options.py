import pytest

from greencc.driver import options, response
from tests.support.commands import sh

SPELLINGS = [word for row in options.ROWS.values() for word in row.split()]


def test_each_spelling_has_one_row():
    assert len(SPELLINGS) == len(set(SPELLINGS))


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("-D", ("-D", options.COMPILE, 1)),
        ("-DX=1", ("-D", options.COMPILE, 0)),
        ("-include-pch", ("-include-pch", options.COMPILE, 1)),
        ("-nostdinc++", ("-nostdinc++", options.COMPILE, 0)),
        ("-Wall", ("-W", options.COMMON, 0)),
        ("-Wl,-E", ("-Wl,", options.LINK, 0)),
        ("-Wl,--version", ("-Wl,--version", options.NO_OBJECT, 0)),
        ("-Wp,-P", ("-Wp,", options.FUSED, 0)),
        ("-fbrand-new", ("-fbrand-new", options.FUSED, 0)),
    ],
)
def test_the_most_specific_spelling_wins(word, expected):
    assert options.look_up(word) == expected


def test_clang_agrees_on_which_options_take_a_value(toolchain):
    names = [word[:-1] for word in SPELLINGS if word[-1] in "_:"]
    words = [word for name in names for word in (name, f"value{name}.o")]
    said = sh(toolchain.clang, "-###", *words, status=None).stderr
    unknown = {name for name in names if f"unknown argument: '{name}'" in said}
    taken_for_input = {name for name in names if f"directory: 'value{name}.o'" in said}
    # Before 17, clang reads this one as a bundle of the letters that -d takes.
    assert taken_for_input <= unknown | ({"-dumpdir"} if toolchain.major < 17 else set())


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a  b\r\n\tc", ["a", "b", "c"]),
        ("""-DA="x y" 'p"q' r\\ s""", ["-DA=x y", 'p"q', "r s"]),
        ("'a\\'b' end\\", ["a'b", "end\\"]),
    ],
)
def test_response_file_quoting(text, words):
    assert response.split(text) == words


def test_response_files_in_utf16_and_in_a_circle(tmp_path):
    (tmp_path / "a").write_text("-O2 @a", encoding="utf-16")
    assert response.expand(["@a"]) == ["-O2", "@a"]
