"""Response files (`@file`), read by LLVM's rules, which are not quite a shell's."""

import os

from greencc.base.errors import BadInput

_REMEDY = "see whether they name each other again and again, or split the command"


def expand(arguments: list[str], directory: str = "") -> list[str]:
    """Replace each `@file` by its words. One that is missing, a pipe or circular stays as it is."""
    expansion = _Expansion(directory)
    expansion.add(arguments, ())
    return expansion.words


class _Expansion:
    def __init__(self, directory: str) -> None:
        self._directory = directory
        self._files = self._bytes = 0
        self.words: list[str] = []

    def add(self, arguments: list[str], within: tuple[str, ...]) -> None:
        for argument in arguments:
            # A nested name is relative to the working directory, not to the file that holds it.
            path = os.path.join(self._directory, argument[1:]) if argument[:1] == "@" else None
            text = None if path is None or path in within else self._read(path, len(within))
            if path is None or text is None:
                self.words.append(argument)
            else:
                self.add(split(text), (*within, path))

    def _read(self, path: str, depth: int) -> str | None:
        if not os.path.isfile(path):
            return None
        from greencc.base.reading import decode

        try:
            self._count(path, depth)
            with open(path, "rb") as file:
                text = decode(file.read())
            return os.fsdecode(text.encode(errors="surrogateescape"))  # UTF-8 in any locale
        except (OSError, UnicodeError):
            return None

    def _count(self, path: str, depth: int) -> None:
        from greencc.base import limits  # few commands have a response file

        self._files += 1
        self._bytes += os.path.getsize(path)
        if depth == limits.RESPONSE_NESTING:
            problem = f"nest over {limits.RESPONSE_NESTING} deep, the limit"
        elif self._files > limits.RESPONSE_FILES:
            problem = f"are over the limit of {limits.RESPONSE_FILES:,} files"
        elif self._bytes > limits.RESPONSE_BYTES:
            problem = f"are over the limit of {limits.size(limits.RESPONSE_BYTES)}"
        else:
            return
        raise BadInput(f"at {path!r}, response files {problem}", _REMEDY)


def split(text: str) -> list[str]:
    """Split at blanks. Either quote groups, and a backslash escapes, inside quotes too."""
    words = []
    word: list[str] = []
    quote = ""
    characters = iter(text)
    for character in characters:
        if character == "\\":
            word.append(next(characters, "\\"))
        elif character == quote:
            quote = ""
        elif quote:
            word.append(character)
        elif character in "\"'":
            quote = character
        elif character not in " \t\r\n":
            word.append(character)
        elif word:
            words.append("".join(word))
            word.clear()
    words += ["".join(word)] if word else []
    # LLVM keeps words as C strings.
    return [word.partition("\0")[0] for word in words] if "\0" in text else words
