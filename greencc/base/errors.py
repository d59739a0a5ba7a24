"""Expected failures. Each has a code, a cause and a remedy, and is shown to the user as one line.

The compiler driver imports this, so it imports nothing.
"""


class GreenccError(Exception):
    """An expected failure. `code` names its kind, and `status` is what a command exits with."""

    code = "error"

    def __init__(self, message: str, status: int = 2) -> None:
        super().__init__(message)
        self.cause, self.remedy, self.status = message, "", status

    def __str__(self) -> str:
        return f"{self.cause}; {self.remedy}" if self.remedy else self.cause

    def within(self, context: str) -> "GreenccError":
        """Put words before the cause, and return this error."""
        self.cause = context + self.cause
        return self


class _Explained(GreenccError):
    def __init__(self, cause: str, remedy: str = "", status: int = 2) -> None:
        super().__init__(cause, status)
        self.remedy = remedy


class BadUsage(_Explained):
    """The options or variables ask for something that cannot be done."""

    code = "usage"


class BadInput(_Explained):
    """A file is missing, damaged, ambiguous or over a limit."""

    code = "input"


class NotStored(_Explained):
    """A result or a temporary file cannot be written."""

    code = "storage"


class Failed(_Explained):
    """A program that greencc ran did not do its work."""

    code = "failed"


class Unavailable(_Explained):
    """A tool, a tracer or a meter cannot be used here. Raise one of the three kinds below."""


class Absent(Unavailable):
    code = "absent"


class Denied(Unavailable):
    code = "denied"


class Broken(Unavailable):
    code = "broken"
