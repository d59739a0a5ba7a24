"""Markdown in which names, paths and source stay text."""

import re
from collections.abc import Sequence

from greencc.base.words import printable

_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^[#+=-](?=[\s#=-]|$)")
# Only at its start can a text be taken for a numbered list or for indented code.
_BLOCK = re.compile(r"^(\d+(?=[.)](?: |$))|(?= ))(.)")
# GitHub turns @name, #12, :smile: and bare addresses into links or pictures after it has read the
# Markdown, so a backslash does not stop it. A zero-width space does.
_LINK = re.compile(r"@(?=\w)|(?<!&)#(?=\d)|:(?=//)|(?<=www)\.|(?<![\w:]):(?=[\w+-]+:)")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def escape(text: str) -> str:
    """Escape text for a paragraph, a heading or a cell, but not for a code span."""
    text = _MARKUP.sub(r"\\\g<0>", printable(text)).translate(_ENTITIES)
    text = _BLOCK.sub(lambda found: f"{found[1]}&#{ord(found[2])};", text)
    return _LINK.sub(r"\g<0>&#8203;", text)


def table(headings: Sequence[str], rows: Sequence[Sequence[str]], right: int = 0) -> str:
    """Return a table that ends in a newline. Its first `right` columns align to the right."""
    rule = ["---:" if column < right else "---" for column in range(len(headings))]
    lines = [[escape(cell) for cell in row] for row in (headings, *rows)]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in (lines[0], rule, *lines[1:]))
