import pytest

from greencc.attribute.frames import why_cut


@pytest.mark.parametrize("function", ["[kernel]", "clone3", "__clone", "parse"])
def test_unwind_flags_are_advised_only_for_code_that_they_could_mend(function):
    _, remedy = why_cut(function, False, "perf_event")
    assert ("-fasynchronous-unwind-tables" in remedy) == (function == "parse")
