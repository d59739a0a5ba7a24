"""Reads a clang command line: which words belong together, and what each is for."""

import os

from greencc.driver import options

# Roles of inputs, beside the roles of options.
SOURCE = "source"  # C or C++, which the chain compiles
OTHER_SOURCE = "other source"  # compiled through LLVM IR too, so the plugin works on it
ASSEMBLY = "assembly"
FOREIGN = "foreign"  # headers, GPU code, other compilers' languages
LINKER_INPUT = "linker input"

_ROLE_OF_LANGUAGE = {
    **dict.fromkeys(("c", "c++", "cpp-output", "c++-cpp-output"), SOURCE),
    **dict.fromkeys(("objective-c", "objective-c++", "ir"), OTHER_SOURCE),
    **dict.fromkeys(("c++-module", "c++-module-cpp-output", "pcm"), OTHER_SOURCE),
    **dict.fromkeys(("assembler", "assembler-with-cpp"), ASSEMBLY),
}
_SUFFIXES = {
    SOURCE: "c i C cc CC cp cpp CPP cxx CXX c++ C++ ii",
    OTHER_SOURCE: "m mi M mm mii ll bc pcm cppm ccm cxxm c++m iim",
    ASSEMBLY: "s S asm",
    FOREIGN: "h H hh hpp hxx pch gch ast cu cui hip hipi cl clcpp hlsl "
    "f F for FOR fpp FPP f90 F90 f95 F95 adb ads ifs rs",
}
_ROLE_OF_SUFFIX = {f".{end}": role for role, ends in _SUFFIXES.items() for end in ends.split()}
_LANGUAGE_OPTIONS = ("-x", "--language", "--language=")
_COMPILED = (SOURCE, OTHER_SOURCE, ASSEMBLY, FOREIGN)


class Argument:
    """An option with its value, or an input."""

    __slots__ = ("language", "name", "role", "words")

    def __init__(self, name: str, role: str, words: list[str], language: str = "") -> None:
        self.name = name  # an option without its value; an input's path
        self.role = role
        self.words = words
        self.language = language  # the `-x` in force at an input

    @property
    def value(self) -> str:
        return self.words[1] if len(self.words) > 1 else self.words[0][len(self.name) :]

    @property
    def language_words(self) -> list[str]:
        return ["-x", self.language] if self.language else []


class Command:
    """A command line whose response files have been expanded."""

    def __init__(self, words: list[str]) -> None:
        self.arguments = _parse(words)
        self.compiled = self.with_role(*_COMPILED)
        self.compile_only = self.has("-c", "--compile")
        self.output = self.last_value("-o", "--output", "--output=")

    def with_role(self, *roles: str) -> list[Argument]:
        return [argument for argument in self.arguments if argument.role in roles]

    def words(self, *roles: str) -> list[str]:
        return [word for argument in self.with_role(*roles) for word in argument.words]

    def has(self, *names: str) -> bool:
        return any(argument.name in names for argument in self.arguments)

    def last_value(self, *names: str) -> str | None:
        return next((item.value for item in reversed(self.arguments) if item.name in names), None)

    @property
    def has_debug_option(self) -> bool:
        return any(
            argument.name.startswith(("-g", "--debug"))
            and not argument.name.startswith(("-gcc-", "-gen-"))
            for argument in self.arguments
        )

    @property
    def has_unused_language(self) -> bool:
        for argument in reversed(self.arguments):
            if argument.role in (*_COMPILED, LINKER_INPUT):
                break
            if argument.name in _LANGUAGE_OPTIONS:
                return True
        return False

    @property
    def uses_lto(self) -> bool:
        words = (argument.words[0].partition("=")[0] for argument in reversed(self.arguments))
        return next((word for word in words if word in ("-flto", "-fno-lto")), "") == "-flto"

    @property
    def linker_words(self) -> list[str]:
        """What the command passes to the linker as it is."""
        passed = (item for item in self.arguments if item.name in ("-Wl,", "-Xlinker"))
        return [word for argument in passed for word in argument.value.split(",")]

    @property
    def no_probes_reason(self) -> str | None:
        """The option, if any, under which code must not be instrumented."""
        if self.has("-masm=intel") and self.has("-fno-integrated-as", "-no-integrated-as"):
            return "-masm=intel with GNU as"
        for forbid, allow in options.NO_PROBES:
            for argument in reversed(self.arguments):
                word = argument.words[0]
                name, _, values = word.partition("=")
                if name in forbid or any(f"{name}={each}" in forbid for each in values.split(",")):
                    return word
                if word in allow:
                    break
        return None


def is_preprocessed_first(source: Argument) -> bool:
    """Whether it is C or C++ that can still include a header."""
    if source.language:
        return source.language in ("c", "c++", "c-header", "c++-header", "c++-module")
    suffix = os.path.splitext(source.name)[1]
    is_header = suffix in (".h", ".H", ".hh", ".hpp", ".hxx", ".cppm", ".ccm", ".cxxm", ".c++m")
    return (
        is_header or source.name == "-" or (source.role == SOURCE and suffix not in (".i", ".ii"))
    )


def _parse(words: list[str]) -> list[Argument]:
    arguments = []
    language = ""
    only_inputs = False
    position = 0
    while position < len(words):
        word = words[position]
        if only_inputs or word == "-" or not word.startswith("-"):
            argument = Argument(word, _role_of_input(word, language), [word], language)
        else:
            name, role, values = options.look_up(word)
            if position + values >= len(words):
                role = options.NO_OBJECT  # clang will say that the value is missing
            argument = Argument(name, role, words[position : position + 1 + values])
            only_inputs = word == "--"
            if name in _LANGUAGE_OPTIONS:
                language = "" if argument.value == "none" else argument.value
        arguments.append(argument)
        position += len(argument.words)
    return arguments


def _role_of_input(path: str, language: str) -> str:
    if path.startswith("@"):
        return OTHER_SOURCE  # a response file that only clang can read may name sources
    if language:
        return _ROLE_OF_LANGUAGE.get(language, FOREIGN)
    return _ROLE_OF_SUFFIX.get(os.path.splitext(path)[1], LINKER_INPUT)
