"""The few lines that follow a link. The driver imports this only once the link has succeeded."""

import gc
import os
import sys
from contextlib import suppress

from greencc.base.processes import without_blas_threads

with without_blas_threads():
    from greencc.analysis.estimate.tables import ITERATION
    from greencc.analysis.estimate.targets import estimate
    from greencc.binary.binary import Binary
    from greencc.binary.skipped import why_skipped
    from greencc.reports.build_summary import summary_lines

LINK_LOOPS = 2
LINK_CODE_BYTES = 64 * 1024
_FUNCTIONS = 3
_CHANGES = 5
_PREFIX = "greencc: "
_WIDTH = 100  # where a build's output is no terminal


def print_link_report(output_path: str) -> None:
    """Print a few lines on stderr about what was just linked, or why it has no probes."""
    gc.disable()  # decoding makes many small objects and no cycles, and the process ends soon
    binary = Binary(output_path)
    name = os.path.basename(output_path)
    if binary.probes:
        target = estimate(name, binary, [ITERATION], _FUNCTIONS, LINK_CODE_BYTES)
        width = _WIDTH
        with suppress(OSError):
            width = os.get_terminal_size(2).columns or _WIDTH
        lines = summary_lines(target, width, _CHANGES if target.last_run else LINK_LOOPS)
        text = _PREFIX + "".join(f"{line}\n" for line in lines)
    else:
        text = "".join(f"greencc: no estimate. {why}\n" for why in why_skipped(name, binary.probes))
    if not sys.stderr.encoding.lower().startswith("utf"):
        text = text.replace("µ", "u")
    # One write, so that the reports of a parallel build do not interleave.
    os.write(sys.stderr.fileno(), text.encode(sys.stderr.encoding, "backslashreplace"))
