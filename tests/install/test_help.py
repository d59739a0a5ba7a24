import re

from tests.support.commands import ROOT, sh


def test_help_lists_every_command_once_with_the_everyday_ones_first():
    text = sh("greencc", "--help").stdout.partition("Options:")[2]
    listed = re.findall(r"^  ([a-z]+)  +[A-Z]", text, re.MULTILINE)
    files = (ROOT / "greencc/commands").glob("[a-z]*.py")
    commands = [file.stem for file in files if "\ndef command(" in file.read_text()]
    assert sorted(listed) == sorted(commands)
    assert listed[:4] == ["run", "report", "annotate", "advise"]
    assert text.index("\nFind where the energy goes:\n") < text.index("\nUse less:\n")
