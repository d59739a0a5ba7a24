import pytest
from elftools.dwarf.callframe import FDE
from elftools.elf.elffile import ELFFile

from greencc.binary import unwind
from greencc.binary.elf import Elf
from tests.support.commands import PROGRAMS, build, function, profile, sh


@pytest.mark.parametrize("flags", ["-O2", "-O0"])
def test_callers_callees_and_the_users_lines(built, sampler, flags):
    document = profile(built("calls_through_libc.cpp", flags), launcher=sampler[1])
    total = document["energy"]["program_joules"]
    assert function(document, "main")["inclusive_joules"] == pytest.approx(total, rel=0.05)
    edges = {(row["caller"], row["callee"]): row["joules"] for row in document["calls"]}
    assert edges["heavy", "leaf"] / edges["light", "leaf"] == pytest.approx(3, rel=0.25)
    assert function(document, "heavy")["inclusive_joules"] == pytest.approx(edges["main", "heavy"])
    (through_libc,) = (j for (a, b), j in edges.items() if a == "main" and "qsort" in b)
    assert through_libc * (1 + 1e-9) >= function(document, "compare")["joules"] > 0.1 * total

    source = (PROGRAMS / "calls_through_libc.cpp").read_text().splitlines()
    charged = {
        source[row["line"] - 1].partition("// ")[2]: row["joules"] / total
        for row in document["causes"]
        if row["file"].endswith("libc.cpp") and row["line"]
    }
    with_probes = document["energy"]["total_joules"] / total
    assert charged["in libc"] / with_probes == pytest.approx(0.25, abs=0.07)
    assert charged["in headers"] > 0.15
    assert not any("/include/" in row["file"] for row in document["causes"])
    assert sum(row["joules"] for row in document["causes"]) == pytest.approx(total)
    text = sh("greencc", "report", "profile.greencc", "--by", "call", "--function", "leaf").stdout
    assert text.index("heavy") < text.index("light")
    assert "compare" not in text


def test_without_stacks_inclusive_joules_are_unknown(built):
    document = profile(built("branchy.c"), "2000", options=["--no-stacks"])
    assert (function(document, "main")["inclusive_joules"], document["calls"]) == (None, [])


@pytest.mark.parametrize("target", ["x86_64-linux-gnu", "aarch64-linux-gnu"])
def test_unwind_rules_match_pyelftools(target):
    if target.startswith("x86") and sh("uname", "-m").stdout.strip() != "x86_64":
        pytest.skip("no x86-64 libraries here")
    path = build("lifetimes.c", f"--target={target}", "-static", "-DSTATIC")
    table, checked = unwind.UnwindTable(Elf(str(path))), 0
    pointers, link = ((7, 6), 16) if target.startswith("x86") else ((31, 29), 30)
    with open(path, "rb") as file:
        entries = ELFFile(file).get_dwarf_info().EH_CFI_entries()
    for entry in (entry for entry in entries if isinstance(entry, FDE)):
        end = entry["initial_location"] + entry["address_range"]
        for row in {row["pc"]: row for row in entry.get_decoded().table}.values():
            saved = [row.get(register) for register in (link, pointers[1])]
            plain = all(rule is None or rule.type == "OFFSET" for rule in saved)
            if plain and row["cfa"].reg in pointers and row["pc"] < end:
                offsets = [rule.arg if rule else 0 for rule in saved]
                expected = (pointers.index(row["cfa"].reg), row["cfa"].offset, *offsets)
                assert table.rule(row["pc"])[:4] == expected
                checked += 1
    assert checked > 1000
