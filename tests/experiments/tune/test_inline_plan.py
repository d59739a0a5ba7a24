from pathlib import Path

import pytest

from greencc.base.errors import GreenccError
from greencc.driver.inline_plan import Rule, read_plan, render_plan

RULES = [
    Rule("function", "f(int, char*)", "operator==", "src dir/é.c", 500, 0),
    Rule("match", "tree_*"),
    Rule("marked", cost=-5),
]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n\r\n"])
def test_a_plan_reads_back_however_an_editor_saves_it(encoding, newline):
    text = render_plan(RULES, ["it's a\ncomment"])
    Path("plan").write_bytes(text.replace("\n", newline).encode(encoding))
    assert read_plan("plan") == RULES


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("# nothing", "is empty"),
        ("all", "plan:1: an inline plan starts with"),
        ("greencc-inline-plan 2", "version 1, not '2'"),
        ("greencc-inline-plan 1\nevery", "plan:2: 'every' is not one of"),
        ("greencc-inline-plan 1\nfunction threshold=3", "needs a name"),
        ("greencc-inline-plan 1\nfunction f g", "'g' is not from=NAME"),
        ("greencc-inline-plan 1\nfunction 'f", "no closing quotation"),
        ("greencc-inline-plan 1\nall cost=1 cost=2", "given twice"),
        ("greencc-inline-plan 1\nall threshold=3,000", "not a whole number"),
        ("greencc-inline-plan 1\nall threshold=99999999999", "at most"),
    ],
)
def test_a_mistake_is_named(text, cause):
    Path("plan").write_text(text)
    with pytest.raises(GreenccError, match=cause):
        read_plan("plan")
