"""Results for a terminal."""

from greencc.base.words import count, quantity
from greencc.experiments.cuda.analysis import Document
from greencc.experiments.cuda.gpus import GpuTable
from greencc.reports.terminal import Page

_SOURCES = {"code": "from the code", "option": "as given", "ptxas": "from ptxas"}
_SPLITS = {"random": "random split", "held_out": "programs held out"}


def show_features(page: Page, document: Document) -> None:
    _show_launch(page, document)
    for kernel in document["kernels"]:
        page.say()
        page.say((kernel["name"], "bold"))
        features = enumerate(kernel["features"].items(), 1)
        rows = [(f"f{number}", name, count(value)) for number, (name, value) in features]
        page.table([], rows, left=(0, 1), indent=2)
        page.say(
            f"  {kernel['registers']} registers, {_source(kernel['registers_from'])}; "
            f"{count(kernel['shared_bytes'])} bytes shared; {kernel['resident_blocks']} block(s) "
            f"on an SM, limited by {' and '.join(kernel['occupancy_limited_by'])}"
        )
        for loop in kernel["loops"]:
            trips = f"{count(loop.trips)} trip(s), {_source(loop.source)}"
            page.say(f"{'  ' * loop.depth}Loop at PTX line {loop.line}: {trips}")
        page.warn(kernel["warnings"])


def show_predictions(page: Page, document: Document) -> None:
    _show_launch(page, document)
    if document["calibrated"]:
        error = document["held_out_mae_watts"]
        page.say(
            f"Modelled by a trained {document['method']}"
            + (f", which was off by {error:.1f} W on average for unseen programs" if error else "")
            + f". A range is meant to cover {document['range_coverage']:.0%} of kernels."
        )
    for kernel in document["kernels"]:
        page.say()
        page.say((kernel["name"], "bold"))
        basis = "modelled" if document["calibrated"] else "modelled, uncalibrated"
        page.say("  ", (_with_range(kernel, "watts", "W"), "bold"), f", {basis}")
        if seconds := document["seconds"]:
            page.say(f"  {_with_range(kernel, 'joules', 'J')} in {quantity(seconds, 's')}")
        typical = "a typical kernel", f"{kernel['typical_watts']:.1f} W"
        drivers = [(name, f"{watts:+.1f} W") for name, watts in kernel["drivers"].items()]
        page.table([], [typical, *drivers], indent=2)
        page.warn(kernel["warnings"])


def show_training(page: Page, document: Document) -> None:
    page.say((f"{document['launches']} launches of {document['programs']} programs", "bold"))
    page.say(f"Kept: {', '.join(document['kept'])}")
    pruned = (f"{name} (like {like})" for name, like in document["pruned"].items())
    page.say(f"Pruned: {', '.join(pruned) or 'none'}")
    page.say()
    rows = []
    for split, title in _SPLITS.items():
        for method, scores in document["scores"].items():
            score, covered = scores[split], scores[split].kernels_covered
            errors = f"{score.rmsd_watts:.1f} W", f"{score.mae_watts:.1f} W"
            labels = (title, "guessing the mean") if method == "mean" else ("", method)
            share = "" if covered is None else f"{covered:.0%}"
            rows.append((*labels, f"{score.r2:.2f}", *errors, share))
    coverage = f"Kernels in the {document['range_coverage']:.0%} range"
    page.table(["", "", "R²", "RMSD", "MAE", coverage], rows, left=(0, 1), indent=2)
    page.say()
    page.say("A new kernel is an unseen program, so expect the held-out figures.")
    largest = list(document["importance"].items())[:5]
    page.say(f"Most important: {', '.join(f'{name} {share:.0%}' for name, share in largest)}")
    for title, path in (document["method"], document["model"]), ("plot", document["plot"]):
        if path:
            page.say(f"The {title} is in {path}", wrap=False)
    page.warn(document["warnings"])


def show_gpus(page: Page, table: GpuTable) -> None:
    rows = []
    for gpu in dict.fromkeys(table.gpus.values()):
        watts = f"{gpu.idle_watts:g} W", f"{gpu.limit_watts:g} W"
        rows.append([gpu.name, gpu.capability, str(gpu.multiprocessors), *watts])
    page.table(["GPU", "Capability", "SMs", "Idle, rough", "Limit"], rows, indent=2)


def _show_launch(page: Page, document: Document) -> None:
    grid, block = (
        "×".join(map(str, document[name])).removesuffix("×1").removesuffix("×1")
        for name in ("grid", "block")
    )
    page.say(f"{grid} block(s) of {block} thread(s) on the {document['gpu']}")
    page.warn(document["warnings"])


def _source(name: str) -> str:
    return _SOURCES.get(name, name)


def _with_range(kernel: Document, name: str, unit: str) -> str:
    value, low, high = (quantity(kernel[f"{end}{name}"], unit) for end in ("", "low_", "high_"))
    return f"{value} ({low} to {high})"
