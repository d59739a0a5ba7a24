"""Reads and uses the page that is open in the `browser` fixture, as a person would."""

import base64
import json
import re
import zlib


def with_packed_texts(page):
    """Return a page's text, followed by the names, source and assembly that it holds compressed."""
    packed = re.findall(r'"texts":"([^"]*)"', page)
    return "\n".join([page, *(zlib.decompress(base64.b64decode(p)).decode() for p in packed)])


class Tab:
    def __init__(self, browser):
        self.browser = browser

    def each(self, selector, value="e.textContent"):
        """Return an expression of `e` for each element that a selector finds."""
        script = f"[...document.querySelectorAll({json.dumps(selector)})].map(e => {value})"
        return self.browser.evaluate(script, painted=False)

    def text(self, selector):
        return "\n".join(self.each(selector))

    def rows(self, selector):
        """Return the cells of a list's rows that are in sight."""
        return self.each(f"{selector} .rows .row", "[...e.children].map(c => c.textContent)")

    def box(self, selector):
        (box,) = self.each(selector, "e.getBoundingClientRect().toJSON()")
        return box

    def press(self, selector, *keys):
        assert self.each(selector, "e.focus()"), selector
        self.browser.press(*keys)

    def click(self, selector, text=""):
        """Click the middle of the first element that a selector finds and that holds a text."""
        found = self.each(selector, "[e.textContent, e.getBoundingClientRect().toJSON()]")
        boxes = [box for content, box in found if text in content]
        assert boxes, (selector, text, [content for content, _ in found])
        self.browser.click(*(boxes[0][a] + boxes[0][b] / 2 for a, b in _MIDDLE))

    def assert_quiet(self):
        """The page threw nothing, broke none of its policy, and asked for nothing but itself."""
        assert self.browser.errors() == []
        sent = [e for e in self.browser.events if e.get("method") == "Network.requestWillBeSent"]
        assert [e["params"]["type"] for e in sent] in ([], ["Document"])


_MIDDLE = (("x", "width"), ("y", "height"))
