"""What the manual names exists, and what a user can name is in the manual."""

import functools
import importlib
import importlib.util
import re
from urllib.parse import unquote

import click

from greencc.main import SUBCOMMANDS
from tests.docs.pages import assert_none, pages
from tests.support.commands import ROOT

# greencc sets these for its own parts.
INTERNAL_VARIABLES = {
    "GREENCC_ADDED_LINES",
    "GREENCC_CALLED",
    "GREENCC_FLAGS",
    "GREENCC_FOR_LTO",
    "GREENCC_INLINE_RULES",
    "GREENCC_TUNED_FUNCTIONS",
    "GREENCC_LINK_PLUGIN",
    "GREENCC_NO_COUNTERS",
    "GREENCC_RECORDING",
    "GREENCC_SKIP_REASON",
    "GREENCC_TIMER_FILTERS",
    "GREENCC_TIMER_KERNEL_ONLY",
    "GREENCC_TIMER_RING",
    "GREENCC_TIMER_STACKS",
}
PRODUCT = ("greencc", "cmake_integration", "cython_core", "pass_plugin")
FOLDERS = (*PRODUCT, "benchmarks", "samples", "scripts", "tests", "docs")
SOURCES = (".py", ".pyx", ".pxi", ".c", ".cpp", ".h", ".cmake", ".in", ".sh")
FLAG = r"(?<![\w-])--?[A-Za-z][\w-]*"


@functools.cache
def commands():
    """By their words after `greencc`."""
    found = {n: importlib.import_module(f"greencc.commands.{n}").command for n in SUBCOMMANDS}
    for name, group in list(found.items()):
        found |= {f"{name} {n}": inner for n, inner in getattr(group, "commands", {}).items()}
    return found


@functools.cache
def source_text(folders):
    paths = (path for folder in folders for path in (ROOT / folder).rglob("*"))
    return "\n".join(path.read_text() for path in paths if path.suffix in SOURCES)


def options(command):
    return [o for o in command.params if isinstance(o, click.Option) and not o.hidden]


def all_code():
    return [piece for page in pages().values() for piece in (*page.spans, *page.commands)]


def faults_of(text):
    """Of the greencc commands in a line of shell, or in a synopsis."""
    text = re.sub(
        r"'[^']*'|\"[^\"]*\"", "QUOTED", text.replace('"$(command -v greencc)"', "greencc")
    )
    for match in re.finditer(
        r"(?<![\w=/.-])greencc ([a-z]+(?![\w.]))([^|&;>)]*(?:\|\w[^|&;>)]*)*)", text
    ):
        name, words = match[1], re.sub(r"[\[\]]", "", match[2]).split()
        if words and f"{name} {words[0]}" in commands():
            name = f"{name} {words.pop(0)}"
        if name in commands():
            yield from faults_of_options(name, words)
        elif name != "help":
            yield f"there is no `greencc {name}`"


def faults_of_options(name, words):
    command = commands()[name]
    known = {flag: o for o in options(command) for flag in (*o.opts, *o.secondary_opts)}
    takes_a_program = command.context_settings.get("allow_interspersed_args") is False
    while words and (word := words.pop(0)) not in ("--", "--make", "--help"):
        flag, equals, value = word.partition("=")
        if not re.fullmatch(FLAG, flag):
            if takes_a_program and not word.isupper():
                return
        elif flag not in known:
            yield f"`greencc {name}` has no {flag}"
        elif not known[flag].is_flag and (equals or words):
            for given in (value or words.pop(0)).split("|"):
                if not re.search(r"[A-Z]{2}|^[A-Z]$|[$…]", given):  # a placeholder
                    yield from faults_of_value(known[flag], given)


def faults_of_value(option, value):
    try:
        if not isinstance(option.type, click.Path):
            option.type.convert(value, option, None)
    except (click.BadParameter, ValueError) as error:
        yield f"{option.opts[-1]}: {error}"


def test_the_check_of_commands_finds_what_is_wrong():
    for wrong in (
        "greencc rnu ./app",
        "make && greencc report --per x --bye line",
        "greencc report --by lines",
        "mpirun greencc run --repeat 0 ./app",
        "greencc watch PID [--format text|yaml]",
        "greencc cuda predict a.cu --epochs 3",
    ):
        assert list(faults_of(wrong)), wrong
    assert not list(faults_of("CC=greencc make && greencc run -q ./app --its-own-flag"))


def test_every_command_and_its_options_exist():
    faults = [f"{piece}\n    {fault}" for piece in all_code() for fault in faults_of(piece.text)]
    assert_none(faults, "Mend these commands in the manual:")


def test_every_flag_that_is_named_alone_exists():
    known = source_text(FOLDERS)
    faults = [
        span
        for page in pages().values()
        for span in page.spans
        if (flag := re.match(r"--[a-z][\w-]*", span.text)) and flag[0] not in known
    ]
    assert_none(faults, "No source has these flags. Mend them, or put their program before them:")


def test_every_option_is_documented_beside_its_command():
    faults = []
    for name, command in commands().items():
        first, *inner = name.split()
        naming = [
            page.text for page in pages().values() if re.search(rf"greencc\s{first}\b", page.text)
        ]
        text = "\n".join(naming)
        if not naming or (inner and not re.search(rf"(`|{first} ){inner[0]}\b", text)):
            faults.append(f"greencc {name}")
        flags = set(re.findall(FLAG, text))
        faults += [
            f"greencc {name} {o.opts[-1]}" for o in options(command) if not flags & {*o.opts}
        ]
    assert_none(faults, "Describe each of these in a page that names its command:")


def test_variables_in_the_manual_and_in_the_product_are_the_same():
    read = set(re.findall(r'(?:"|ENV\{)(GREENCC_[A-Z_]*[A-Z])["}]', source_text(PRODUCT)))
    named = set(re.findall(r"GREENCC_[A-Z_]+", "\n".join(p.text for p in pages().values())))
    assert_none(
        sorted(read - named - INTERNAL_VARIABLES),
        "Describe these variables in docs/, or add them to INTERNAL_VARIABLES here:",
    )
    unknown = [name for name in named if name not in source_text(FOLDERS[:-2])]
    assert_none(unknown, "The manual names these variables, but nothing reads them:")


def test_every_link_resolves():
    by_path = {page.path: page for page in pages().values()}
    faults = []
    for page in pages().values():
        for link in (link for link in page.links if "://" not in link.text):
            file, _, anchor = unquote(link.text).partition("#")
            target = (page.path.parent / file).resolve() if file else page.path
            if not target.exists() or (anchor and anchor not in by_path[target].anchors):
                faults.append(link)
    assert_none(faults, "These links lead to no file or heading:")


def test_every_page_that_a_source_file_points_to_exists():
    named = set(re.findall(r"\bdocs/[a-z/-]+\.md", source_text(FOLDERS)))
    assert_none(sorted(named - pages().keys()), "Source files point to these missing pages:")


def test_the_readme_leads_to_every_page():
    linked = {link.text.partition("#")[0] for link in pages()["README.md"].links}
    assert_none(sorted(pages().keys() - linked - {"README.md"}), "Link these from README.md:")


def test_every_file_and_module_of_the_project_that_is_named_exists():
    path = rf"(?<![\w/.$~-])(?:{'|'.join(FOLDERS)})/[\w./*+-]*"
    module = r"-m ((?:greencc|benchmarks|scripts)\.[a-z][\w.]*)"
    faults = [
        piece
        for piece in all_code()
        if any(not any(ROOT.glob(name.rstrip("/"))) for name in re.findall(path, piece.text))
        or any(not importlib.util.find_spec(name) for name in re.findall(module, piece.text))
    ]
    assert_none(faults, "These name a file or a module that is not in the project:")
