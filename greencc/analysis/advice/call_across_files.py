"""A tiny function that the compiler could not inline, since its callers are in other files."""

from collections.abc import Iterator

from greencc.analysis.advice.evidence.code import is_header
from greencc.analysis.advice.evidence.tiny import tiny_functions
from greencc.analysis.advice.evidence.whole import Evidence
from greencc.analysis.advice.finding import Finding


def find(evidence: Evidence) -> Iterator[Finding]:
    functions = evidence.run.functions
    for tiny in tiny_functions(evidence):
        home = tiny.function.file or ""
        flags = (word for words in evidence.flags(tiny.function) for word in words)
        if is_header(home) or any(word.startswith("-flto") for word in flags):
            continue  # the compiler saw it, and chose not to
        direct = [call for call in tiny.named_calls if not call.imported]
        if calls := [
            c for c in direct if home not in (functions[c.place.function].file, c.place.file)
        ]:
            advice = "Define it inline in a header, or build with -flto"
            yield tiny.finding(calls, "from other files", advice)
