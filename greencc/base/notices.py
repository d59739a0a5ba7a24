"""Warnings as data: something is degraded, and the work goes on."""

import sys
from collections.abc import Iterable

from greencc.base.errors import GreenccError


class Notice(str):
    """A warning's sentence, with its parts as attributes. Code reads the parts, never the words.

    `code` names the kind of trouble, and `subject` the file or host that it is about. `cause` and
    `remedy` have no final full stop. A remedy in lower case carries on the cause's sentence.
    """

    code: str
    cause: str
    remedy: str
    subject: str

    def __new__(cls, code: str, cause: str, remedy: str = "", subject: str = "") -> "Notice":
        rest = remedy and (f"; {remedy}" if remedy[0].islower() else f". {remedy}")
        notice = super().__new__(cls, f"{cause}{rest}.")
        vars(notice).update(code=code, cause=cause, remedy=remedy, subject=subject)
        return notice

    def __getnewargs__(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.code, self.cause, self.remedy, self.subject

    @classmethod
    def because(cls, code: str, effect: str, error: GreenccError) -> "Notice":
        return cls(code, f"{effect} because {error.cause}", error.remedy, error.cause)


def distinct(notices: Iterable[Notice]) -> list[Notice]:
    """Return one notice of each trouble. Each run words the same one with figures of its own."""
    return list({(notice.code, notice.subject): notice for notice in notices}.values())


def warn(text: object) -> None:
    """Print a warning that cannot wait for a report."""
    print(f"greencc: warning: {text}", file=sys.stderr)
