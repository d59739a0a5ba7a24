import tempfile

import pytest

from greencc.base.errors import Unavailable
from greencc.meters.meter import read_rows


@pytest.fixture
def poll():
    """Polls a meter while a function runs, and gives the rows and the warnings."""

    def poll(meter, action):
        warnings = []
        with tempfile.TemporaryFile() as spool:
            with meter.polling(spool, warnings) as mark:
                mark(True)
                action()
                mark(True)
            return read_rows(spool, meter), warnings

    return poll


@pytest.fixture
def watts():
    """Each channel's mean power over some rows."""
    return lambda rows: ((rows[-1, 1:] - rows[0, 1:]) * 1e3 / (rows[-1, 0] - rows[0, 0])).tolist()


@pytest.fixture
def refusal():
    def refusal(open_meter, root):
        with pytest.raises(Unavailable) as caught:
            open_meter(str(root))
        return caught.value

    return refusal
