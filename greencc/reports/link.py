"""The few lines that follow a link. The driver imports this only once the link has succeeded."""

import gc
import os
import sys

from greencc.base.processes import without_blas_threads

with without_blas_threads():
    from greencc.analysis.estimate.targets import estimate
    from greencc.binary.binary import Binary
    from greencc.binary.skipped import why_skipped
    from greencc.reports.estimate import link_report

LINK_ROWS = 3
LINK_CODE_BYTES = 64 * 1024
LINK_KINDS = ("function", "loop")


def print_link_report(output_path: str) -> None:
    """Print a few lines on stderr about what was just linked, or why it has no probes."""
    gc.disable()  # decoding makes many small objects and no cycles, and the process ends soon
    binary = Binary(output_path)
    name = os.path.basename(output_path)
    if binary.probes:
        text = link_report(estimate(name, binary, LINK_KINDS, LINK_ROWS, LINK_CODE_BYTES))
    else:
        text = "".join(f"greencc: no estimate. {why}\n" for why in why_skipped(name, binary.probes))
    if not sys.stderr.encoding.lower().startswith("utf"):
        text = text.replace("µ", "u")
    # One write, so that the reports of a parallel build do not interleave.
    os.write(sys.stderr.fileno(), text.encode(sys.stderr.encoding, "backslashreplace"))
