"""Decides how a command is carried out. A plan is plain data; nothing here compiles anything."""

import os

from greencc.base.paths import shipped
from greencc.driver import classify, options
from greencc.driver.backend import backend_flags
from greencc.driver.classify import Argument, Command
from greencc.driver.line_tables import line_tables, without_folder
from greencc.driver.outer_tools import is_intercepted
from greencc.driver.plugin import ensure_plugin
from greencc.driver.settings import Settings
from greencc.driver.toolchain import Toolchain

CHAIN = "chain"
FUSED = "fused"
PASSED = "passed through"

PIPE = "-"
_NO_COUNTERS = {"GREENCC_NO_COUNTERS": "1"}
_MARK = 'annotate("greencc.inline")'
_IGNORED_MARK = "__bounded__"  # an attribute that clang accepts anywhere, and silently drops


class Step:
    """One process. `environment` is added to the inherited one."""

    def __init__(
        self, name: str, arguments: list[str], environment: dict[str, str] | None = None
    ) -> None:
        self.name = name
        self.arguments = arguments
        self.environment = environment or {}


class Chain:
    """The four steps from one source to its object, before their files are chosen."""

    def __init__(self, source: str, output: str, tools: list[Step], has_probes: bool) -> None:
        self.source = source
        self.output = output
        self.has_probes = has_probes
        self._tools = tools

    def steps(self, results: list[str]) -> list[Step]:
        """The steps, given the file that each one writes. PIPE stands for standard output."""
        inputs = [self.source, *results[:-1]]
        return [
            Step(tool.name, [*tool.arguments, read, "-o", written], dict(tool.environment))
            for tool, read, written in zip(self._tools, inputs, results, strict=True)
        ]


class Plan:
    """`whole` does all the work in one clang command. On the chain route it is the fallback."""

    def __init__(self, route: str, reason: str, whole: Step) -> None:
        self.route = route
        self.reason = reason
        self.whole = whole
        self.chains: list[Chain] = []
        self.link: Step | None = None  # with it, the chains' outputs are temporary


def make_plan(
    words: list[str],
    command: Command,
    cxx: bool,
    toolchain: Toolchain,
    settings: Settings,
    folder: str = "",
) -> Plan:
    """Plan `words`, which is the command as it was typed; `command` is its classification.

    `folder` is where it will run, if not here.
    """
    clang = toolchain.driver(cxx)
    inlining, marks = _inlining(command, settings)
    if settings.tuning:
        tuning = settings.tuning.for_toolchain(toolchain, command)
        added, typed = tuning.flags(command), [w for a in command.arguments for w in a.words]
        inlining |= tuning.plugin_variables(command, added)
        words, command = _before_inputs(words, added), Command(_before_inputs(typed, added))
    header = header_flags(command, marks)
    to_linker, for_linker = _pass_in_linker(command, toolchain, settings)
    if reason := _reason_to_pass(command):
        return Plan(
            PASSED, reason, Step("clang", [*clang, *header, *words, *to_linker], for_linker)
        )

    lines = line_tables(command)
    # Remarks and records name loops by their place, so clang keeps it with or without tables.
    neutral = lines and not any(w.startswith("-R") or "optimization-record" in w for w in words)
    needs_plugin = settings.probes or inlining or (neutral and toolchain.has_headers)
    plugin = ensure_plugin(toolchain) if needs_plugin else None
    load = [f"-fpass-plugin={plugin}"] if plugin else []
    before = ({"GREENCC_ADDED_LINES": "1"} if neutral else {}) | inlining
    after = {"GREENCC_FLAGS": _recorded_flags(command)} if settings.probes else _NO_COUNTERS
    if settings.places:
        after = after | {"GREENCC_PLACES": settings.places}
    if no_probes := command.no_probes_reason:
        after = after | {"GREENCC_SKIP_REASON": no_probes}
    elif command.uses_lto and settings.probes:
        after = after | {"GREENCC_FOR_LTO": "1"}
    compiler = [*clang, *lines, *(without_folder(command, folder) if lines else []), *header]
    fused = Step("clang", [*compiler, *load, *words, *to_linker], before | after | for_linker)
    if reason := no_probes or _reason_to_fuse(command, settings):
        return Plan(FUSED, reason, fused)
    cc1 = toolchain.cc1_arguments([*lines, *command.words(options.BACKEND)])
    backend = backend_flags(cc1)
    if backend is None:
        return Plan(FUSED, "the target is not 64-bit x86 or Arm Linux", fused)

    plan = Plan(CHAIN, "", fused)
    compiler += load if before else []
    flags = command.words(options.COMPILE, options.COMMON, options.BACKEND)
    counting = (plugin, after) if settings.probes else (None, {})
    later_steps = _later_steps(toolchain, *counting, *backend)
    for source in command.compiled:
        target = command.output or object_name(source)
        front = [*compiler, *flags, *_depfile(command, target), "-c", "-emit-llvm"]
        front += source.language_words
        output = target if command.compile_only else _temporary(source)
        first = Step("clang", front, before | _NO_COUNTERS if before else {})
        plan.chains.append(Chain(source.name, output, [first, *later_steps], settings.probes))
    if not command.compile_only:
        plan.link = Step("link", [*clang, *_link_words(command, plan.chains)])
    return plan


def object_name(source: Argument) -> str:
    """Where clang puts an object when there is no `-o`."""
    return f"{_stem(source.name)}.o"


def _before_inputs(words: list[str], added: list[str]) -> list[str]:
    """Add options at the end, which is at `--` if there is one."""
    end = words.index("--") if "--" in words else len(words)
    return [*words[:end], *added, *words[end:]]


def _inlining(command: Command, settings: Settings) -> tuple[dict[str, str], bool]:
    """The variables that give the plugin its rules for these sources, and whether marks act."""
    sources = [source.name for source in command.compiled]
    rules = [rule for rule in settings.inline if any(map(rule.covers, sources))]
    if not rules:
        return {}, False
    from greencc.driver.inline_plan import plugin_variables

    return plugin_variables(rules, len(sources) == 1), any(r.kind == "marked" for r in rules)


def header_flags(command: Command, marks: bool) -> list[str]:
    """What makes <greencc.h> and marks work. A command that would print these gets none."""
    prints_flags = command.has("-v", "--verbose", "-###", "-dM", "-dD", "-cc1", "-cc1as")
    if prints_flags or not any(map(classify.is_preprocessed_first, command.compiled)):
        return []
    mark = f"-DaggressiveInline={_MARK if marks else _IGNORED_MARK}"
    return ["-D__GREENCC__", mark, "-idirafter", os.path.join(shipped("pass_plugin"), "include")]


def _pass_in_linker(
    command: Command, toolchain: Toolchain, settings: Settings
) -> tuple[list[str], dict[str, str]]:
    """The options and variables that count the code of an LTO link."""
    links = not (command.compile_only or command.with_role(options.NO_OBJECT) or command.has("--"))
    inputs = command.with_role(classify.SOURCE, classify.OTHER_SOURCE, classify.LINKER_INPUT)
    if not (links and inputs and command.uses_lto and settings.probes):
        return [], {}
    from greencc.driver.lto import pass_in_linker

    return pass_in_linker(command, toolchain)


def _recorded_flags(command: Command) -> str:
    """The options that shape the code. None may hold a path, or builds would not reproduce."""
    words = (argument.words[0] for argument in command.arguments)
    shaping = [w for w in words if w.startswith(("-O", "-m", "-f", "-std=")) and "/" not in w]
    return " ".join(word for word in shaping if "diagnostics" not in word and "-map=" not in word)


def _reason_to_pass(command: Command) -> str | None:
    if stops := command.with_role(options.NO_OBJECT):
        return stops[0].words[0]
    if foreign := command.with_role(classify.FOREIGN):
        return f"{foreign[0].name} is not a C or C++ source file"
    if not command.with_role(classify.SOURCE, classify.OTHER_SOURCE):
        return "no C or C++ source"
    return None


def _reason_to_fuse(command: Command, settings: Settings) -> str | None:
    if not settings.chain:
        return "GREENCC_PIPELINE=fused"
    if "CCC_OVERRIDE_OPTIONS" in os.environ:
        return "CCC_OVERRIDE_OPTIONS"
    if is_intercepted():
        return "a compilation database is being recorded"
    if obstacles := command.with_role(options.FUSED, classify.OTHER_SOURCE, classify.ASSEMBLY):
        return " ".join(obstacles[0].words)
    if command.has(PIPE) or PIPE in (command.output, command.last_value("-MF")):
        return "a standard stream is used as a file"
    if command.has_unused_language:
        return "-x after the last input"
    if command.compile_only:
        if unused := command.with_role(options.LINK, classify.LINKER_INPUT):
            return f"{unused[0].words[0]} is unused with -c"
        if command.output and len(command.compiled) > 1:
            return "-o with several objects"
    return None


def _later_steps(
    toolchain: Toolchain,
    plugin: str | None,
    variables: dict[str, str],
    llc: list[str],
    assembler: list[str],
) -> list[Step]:
    passes = ["-passes=verify"]
    if plugin:
        passes = [f"-load-pass-plugin={plugin}", "-passes=greencc-count"]
    # A release build of clang does not verify its IR between stages either.
    unverified = ["-disable-verify"]
    if toolchain.major >= 18:  # the reader of bitcode would verify any that has line tables
        unverified.append("-disable-auto-upgrade-debug-info")
    return [
        Step("opt", [toolchain.require("opt"), *passes, *unverified], variables),
        Step("llc", [toolchain.require("llc"), *llc, *unverified, "-asm-verbose=false"]),
        Step("as", [toolchain.require("llvm-mc"), *assembler, "-filetype=obj"]),
    ]


def _depfile(command: Command, output: str) -> list[str]:
    """Clang derives a depfile's path and target from `-o`, which in step one is not the object."""
    if not command.has("-MD", "-MMD", "-Wp,-MD,", "-Wp,-MMD,"):
        return []
    named = command.has("-MF", "-Wp,-MD,", "-Wp,-MMD,")
    path = [] if named else ["-MF", os.path.join(os.path.dirname(output), f"{_stem(output)}.d")]
    return path if command.has("-MT", "-MQ") else [*path, "-MQ", output]


def _link_words(command: Command, chains: list[Chain]) -> list[str]:
    """The command with each source replaced, in place, by its object."""
    objects = iter(chains)
    words = []
    for argument in command.arguments:
        if argument.role == classify.SOURCE:
            words.append(next(objects).output)
        elif argument.role not in (options.COMPILE, options.STRUCTURE):
            words += argument.words
    return [*words, "-o", command.output] if command.output else words


def _temporary(source: Argument) -> str:
    folder = os.environ.get("TMPDIR") or "/tmp"
    return os.path.join(folder, f"{_stem(source.name)}-{os.urandom(6).hex()}.o")


def _stem(path: str) -> str:
    name = os.path.basename(path)
    return name.rpartition(".")[0] if "." in name else name
