import io

import pytest

from greencc.reports.terminal import Page


def _table(*arguments, encoding="utf-8", **options):
    file = io.TextIOWrapper(io.BytesIO(), encoding)
    Page(file).table(*arguments, **options)
    file.seek(0)
    return file.read().splitlines()


@pytest.mark.parametrize("columns", ["5", "200"])
def test_a_table_is_whole_at_any_width(monkeypatch, columns):
    monkeypatch.setenv("COLUMNS", columns)
    rows = [["a long name", "1.00 mJ", "-1% to +2%"], ["日本", "2 J", ""], ["short row"]]
    assert _table(["", "Mean", "Interval"], rows) == [
        "                Mean    Interval",
        "a long name  1.00 mJ  -1% to +2%",
        "日本             2 J",
        "short row",
    ]


def test_a_table_without_headings():
    rows = [["1", ("ok", "green")], ["22", "not judged"]]
    assert _table([], rows, left=(1,), indent=2) == ["   1  ok", "  22  not judged"]


def test_cells_stay_text():
    lines = _table(["[/bold]"], [["[red]:smile:\x1b[31m\n\t\udce9"]])
    assert lines == ["[/bold]", r"[red]:smile:\x1b[31m\n\t\udce9"]


def test_columns_line_up_in_ascii():
    lines = _table(["é", "±"], [["x", "4 µJ"]], encoding="ascii")
    assert lines == [r"\xe9     ~", "x     4 uJ"]
