"""The levers of `greencc tune`."""

from greencc.experiments.tune.lever import Lever
from greencc.experiments.tune.levers import (
    allocator,
    calls,
    huge_pages,
    inline,
    layout,
    level,
    lto,
    native,
    pgo,
    pie,
)

_SHAPE_THE_CODE = ("level", "lto", "native", "no-pie", "plt", "cs-pgo", "layout")

LEVERS = (
    Lever("allocator", allocator.candidates, allocator.promise, builds=0, least_gain=0.02),
    Lever(
        "huge-pages",
        huge_pages.candidates,
        huge_pages.promise,
        builds=0,
        after=("allocator",),
        least_gain=0.02,
    ),
    Lever("pgo", pgo.candidates, pgo.promise, builds=2),
    Lever("lto", lto.candidates, lto.promise, after=("pgo",)),
    Lever(
        "cs-pgo", pgo.sensitive_candidates, pgo.sensitive_promise, builds=2, after=("pgo", "lto")
    ),
    Lever("layout", layout.candidates, layout.promise, after=("pgo", "lto")),
    Lever("level", level.candidates, level.promise, retrains=True),
    Lever("plt", calls.candidates, calls.promise),
    Lever("native", native.candidates, native.promise, retrains=True, option="--native"),
    Lever("no-pie", pie.candidates, pie.promise, after=("plt",), option="--no-pie"),
    Lever("inline", inline.candidates, inline.promise, builds=5, after=("pgo", *_SHAPE_THE_CODE)),
)
