"""Puts a page's template, style sheets, scripts and data into one file that makes no request."""

import base64
import hashlib
from collections.abc import Sequence
from importlib.resources import files

import jinja2
import msgspec
import numpy as np
from markupsafe import Markup

from greencc.base.words import printable
from greencc.profile.columns import Texts
from greencc.profile.packing import pack

_KIT = ("dom", "words", "names", "unpack", "address", "list", "flame")


class Packed:
    """A column of text that the page gets as `{codes, values}`, compressed in the file."""

    def __init__(self, texts: Texts) -> None:
        self.texts = texts


def one_file(
    template: str, styles: Sequence[str], scripts: Sequence[str], data: object, **values: object
) -> str:
    """Return a page. Files are named from `greencc/reports/html/`, and follow the kit's own.

    The template extends `kit/frame.html`, and is given `values`, among them `title` and `facts`.
    A script gets `data` from `start`, with each numpy array as a typed array.
    """
    style = "\n".join(map(_asset, ["kit/kit.css", *styles]))
    sources = map(_asset, [*(f"kit/{name}.js" for name in _KIT), *scripts])
    script, theme = "\n".join(['"use strict";', *sources]), _asset("kit/theme.js")
    allowed = f"style-src {_hash(style)}; script-src {_hash(theme)} {_hash(script)}"
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        trim_blocks=True,
        undefined=jinja2.StrictUndefined,
        finalize=_as_text,
    )
    # Inside a script element, only "<" can start something that the HTML parser obeys.
    encoded = msgspec.json.encode(data, enc_hook=_packed).replace(b"<", b"\\u003c")
    return environment.get_template(template).render(
        values,
        policy=f"default-src 'none'; {allowed}",
        style=Markup(style),
        theme=Markup(theme),
        script=Markup(script),
        data=Markup(encoded.decode()),
    )


def _packed(column: object) -> dict[str, object]:
    """Return a column as a profile stores it, which `unpack.js` reads."""
    if not isinstance(column, np.ndarray | Packed):
        raise NotImplementedError(f"a page cannot hold a {type(column).__name__}")
    form, numbers, texts = pack(column.texts if isinstance(column, Packed) else column)
    return {"packedAs": form, "numbers": numbers, "texts": texts}


def _asset(name: str) -> str:
    return files("greencc.reports.html").joinpath(name).read_text(encoding="utf-8")


def _as_text(value: object) -> object:
    return value if isinstance(value, Markup) else printable(str(value))


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
