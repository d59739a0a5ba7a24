import pytest

from greencc.base.spreadsheet import read_sheet

ROWS = "".join(f"run {n},{n},{n * n}\n" for n in range(1, 7))


@pytest.mark.parametrize(
    ("ending", "kept"),
    [
        ("Total,21,91", 0),
        ("GRAND TOTAL:,,90", 0),
        ("run Total,21,91\nAverage,3.5,15.17", 0),
        (",21,91", 0),
        ("Sum,21,91\nmean,3.5,15.17\nMax,6,36", 0),
        ("sum,7,91", 1),
        ("max,2,3\nMean,3.29,13.43", 1),
        (",21,49", 1),
        ("totalizer,21,91", 1),
    ],
)
def test_a_summary_is_dropped_and_a_reading_with_such_a_name_is_kept(ending, kept):
    sheet = read_sheet("x", lambda cells: "watts" in cells, "", f"name,n,watts\n{ROWS}{ending}\n")
    assert len(sheet.rows) == 6 + kept
