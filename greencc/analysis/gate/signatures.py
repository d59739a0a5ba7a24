"""Takes a demangled C++ name apart, to find a function again after its signature changed."""

import re
from functools import cache

_ABI_TAG = re.compile(r"\[abi:[^\]]*\]")
# Brackets and spaces in these are part of a name.
_TOKEN = re.compile(
    r"\(anonymous namespace\)"
    r"|\boperator(?:\(\)|<=>|<<=?|>>=?|[<>]=?|->\*?|\"\" | [^(<]+)"
    r"|\w+|->|.",
)
_QUALIFIERS = ("const", "volatile", "restrict", "&", " ")


@cache
def bare_name(name: str, templates: bool = True) -> str:
    """Return a name without its return type, parameters, qualifiers and ABI tags.

    Without `templates`, template arguments go too.
    """
    kept: list[str] = []
    parentheses = angles = 0
    after_parameters = False
    for token in _TOKEN.findall(_ABI_TAG.sub("", name)):
        if token in ("(", ")"):
            parentheses += 1 if token == "(" else -1
            after_parameters = not angles and bool(kept) and kept != ["decltype"]
        elif parentheses or (after_parameters and token in _QUALIFIERS):
            continue
        elif token == " " and not angles:
            if not (kept and kept[-1].startswith("operator")):
                kept.clear()  # that was a return type
        else:
            after_parameters = False
            angles += token == "<"
            if templates or not angles:
                kept.append(token)
            angles -= token == ">" and angles > 0
    return "".join(kept) or name


def parameters(name: str) -> str:
    """Return the last list in parentheses, which is the function's own, or "" if there is none."""
    end, depth = name.rfind(")"), 0
    for start in range(end, -1, -1):
        depth += (name[start] == ")") - (name[start] == "(")
        if not depth:
            return _ABI_TAG.sub("", name[start : end + 1])
    return ""
