"""Reads the manual: its examples, its code in prose, its links and its headings."""

import functools
import re
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt  # rich needs it too

from tests.support.commands import ROOT

SHELLS = ("sh", "console")
TUTORIAL = "docs/tutorial.md"


@dataclass(frozen=True)
class Piece:
    page: str
    line: int
    text: str
    language: str = ""

    def __str__(self):
        return f"{self.page}:{self.line}: {self.text}"


class Page:
    def __init__(self, path: Path):
        self.path, self.name = path, str(path.relative_to(ROOT))
        self.text = path.read_text()
        self.fences, self.spans, self.links, self.anchors = [], [], [], set()
        tokens = MarkdownIt().enable("table").parse(self.text)
        line = 1
        for before, token in zip([None, *tokens], tokens, strict=False):
            line = token.map[0] + 1 if token.map else line
            if token.type == "fence":
                self.fences.append(Piece(self.name, line + 1, token.content, token.info))
            if before and before.type == "heading_open":
                self.anchors.add(re.sub(r"[^\w\- ]", "", token.content.lower()).replace(" ", "-"))
            for part in token.children or ():
                if part.type == "code_inline":
                    self.spans.append(Piece(self.name, line, part.content))
                if target := part.attrs.get("href") or part.attrs.get("src"):
                    self.links.append(Piece(self.name, line, target))

    @property
    def commands(self):
        """Each command of the shell examples, on one line and without its comment."""
        found = []
        for fence in (fence for fence in self.fences if fence.language in SHELLS):
            prompt = r"\$ " if fence.language == "console" else ""
            for match in re.finditer(rf"^{prompt}((?:.*\\\n)*.+)", fence.text, re.MULTILINE):
                text = re.sub(r"(^|\s+)#.*", "", re.sub(r"\s*\\\n\s*", " ", match[1]))
                line = fence.line + fence.text.count("\n", 0, match.start())
                found += [Piece(self.name, line, text)] if text else []
        return found


@functools.cache
def pages():
    paths = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
    return {page.name: page for page in map(Page, sorted(paths))}


def example(page, language, holding=""):
    """The text of the one example in a page that fits."""
    fences = pages()[page].fences
    found = [f.text for f in fences if f.language == language and holding in f.text]
    assert len(found) == 1, f"{page} needs one {language} example with {holding!r} for this test"
    return found[0]


def assert_none(faults, remedy):
    lines = "".join(f"\n  {fault}" for fault in faults)
    assert not lines, f"{remedy}{lines}"
