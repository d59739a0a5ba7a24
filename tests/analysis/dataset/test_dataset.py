import csv
import json
from pathlib import Path

import numpy as np
import pytest
from msgspec import structs

from greencc.analysis.dataset.blocks import merge, observations
from greencc.analysis.dataset.fit import fit_costs, read_costs
from greencc.analysis.dataset.normal import normalise
from greencc.analysis.dataset.validation import validate
from greencc.base.errors import GreenccError
from greencc.binary.costs import shipped_costs, split_instruction
from greencc.profile import model
from greencc.profile.header import Machine
from tests.support.commands import SAMPLES, profile, sh

CODE = {
    "integer": "add eax, ebx",
    "multiply": "imul eax, ebx",
    "divide": "div ecx",
    "load": "mov eax, dword ptr [rdi]",
    "store": "mov dword ptr [rdi], eax",
}
FACTORS = {"integer": 0.5, "multiply": 2.0, "divide": 1.2, "load": 3.0, "store": 0.8}


def made_up(name, blocks, basis="measured"):
    """A profile of blocks given as instructions, count and joules. A probe starts each."""
    joules = sum(block[2] for block in blocks)
    run = model.Run(model.Totals(0, 0, 1, 1, joules, 0, 0, 0, joules, None, None))
    for number, (texts, count, used) in enumerate(blocks):
        address = 0x1000 + 64 * number
        run.blocks += [
            model.Block(number, 0, address, 9, len(texts), 1, count, 0, used, None, None)
        ]
        for index, text in enumerate(["inc qword ptr [rbx]", *texts]):
            run.instructions += [
                model.Instruction(
                    block=number,
                    address=address,
                    text=text,
                    probe=not index,
                    picojoules=1,
                    file=None,
                    line=None,
                    samples=0,
                    joules=0,
                )
            ]
    machine = Machine(architecture="x86_64", cpu="Some CPU")
    return model.Profile(
        [name],
        "/",
        "pt",
        None,
        "powercap",
        basis,
        [],
        None,
        None,
        None,
        machine,
        warnings=[],
        runs=[run],
    )


def priced_by_class(name, seed):
    """A profile whose energy follows FACTORS, and that energy."""
    random, blocks = np.random.default_rng(seed), []
    for _ in range(40):
        classes = random.choice(list(CODE), random.integers(4, 12))
        each = sum(
            FACTORS[c] * shipped_costs("x86-64").picojoules(*split_instruction(CODE[c]))
            for c in classes
        )
        count = int(random.integers(10**5, 10**7))
        blocks.append(([CODE[c] for c in classes], count, each * count / 1e12))
    return made_up(name, blocks), sum(block[2] for block in blocks)


@pytest.mark.parametrize(
    ("isa", "address", "texts", "normal"),
    [
        (
            "x86-64",
            0x1100,
            "lea rdi, [rip + 0xe2b]; call 0x1030",
            "lea rdi, [<address>]; call <address>",
        ),
        (
            "x86-64",
            0x1100,
            "cmp eax, 0x402010; bnd jmp 0x1020",
            "cmp eax, 0x402010; bnd jmp <address>",
        ),
        (
            "x86-64",
            0x401100,
            "add rax, 0x10; notrack jmp qword ptr [rax*8 + 0x402010]",
            "add rax, 0x10; notrack jmp qword ptr [rax*8 + <address>]",
        ),
        (
            "aarch64",
            0x800,
            "adrp x0, #0x20000; ldr x0, [x0, #0xfc8]; ldr x1, [x0, #8]; tbz w1, #3, #0x840",
            "adrp x0, <address>; ldr x0, [x0, <address>]; ldr x1, [x0, #8]; tbz w1, #3, <address>",
        ),
        (
            "aarch64",
            0x800,
            "adrp x8, #0; add x8, x8, #0x9a0; add x8, x8, #4; bl #0x640",
            "adrp x8, <address>; add x8, x8, <address>; add x8, x8, #4; bl <address>",
        ),
    ],
)
def test_addresses_go_and_other_constants_stay(isa, address, texts, normal):
    assert "; ".join(normalise(isa, texts.split("; "), address)) == normal


def test_the_same_code_at_any_address_is_one_row():
    first = made_up("a", [(["add eax, 1", "jne 0x1000"], 100, 2e-7), (["ret"], 1, 1e-9)])
    second = made_up("b", [(["ret"], None, 5.0), (["add eax, 1", "jne 0x7040"], 300, 18e-7)])
    loop, ret = (block.row() for block in merge(observations(first) + observations(second)))
    assert loop["assembly"] == "add eax, 1; jne <address>"
    assert (loop["executions"], loop["programs"], loop["basis"]) == (400, 2, "measured")
    assert loop["mean_joules"] == pytest.approx(5e-9)
    assert loop["stdev_joules"] == pytest.approx(3**0.5 * 1e-9)
    assert (ret["executions"], ret["stdev_joules"]) == (1, None)


def test_traced_windows_price_a_block_whose_count_is_unknown():
    windowed = made_up("a", [(["ret"], None, 9.0)])
    (run,) = windowed.runs
    run.blocks = [structs.replace(run.blocks[0], traced=1000, traced_joules=2e-6)]
    (block,) = merge(observations(windowed))
    assert (block.executions, block.mean_joules) == (1000, pytest.approx(2e-9))


def test_measured_and_modelled_energy_are_never_mixed():
    both = [made_up("a", [(["ret"], 1, 1e-9)], basis) for basis in ("measured", "modelled")]
    blocks = merge(observations(both[0]) + observations(both[1]))
    assert len(blocks) == 2
    with pytest.raises(GreenccError, match="the profiles mix"):
        fit_costs(blocks)


def test_the_fit_finds_the_costs_that_made_the_energy():
    factors = fit_costs(merge(observations(priced_by_class("a", 1)[0]))).factors
    assert {name: factors[name] for name in FACTORS} == pytest.approx(FACTORS, rel=0.05)
    assert min(FACTORS.values()) < factors["vector"] < max(FACTORS.values())


def test_factors_that_predict_no_other_program_are_not_kept():
    """Each program is one loop whose energy has nothing to do with its classes."""
    random, seen = np.random.default_rng(0), []
    for name in "abcdefgh":
        texts = [CODE[c] for c in random.choice(list(CODE), 6)]
        listed = sum(shipped_costs("x86-64").picojoules(*split_instruction(text)) for text in texts)
        seen += observations(made_up(name, [(texts, 10**9, listed / 1e3 * random.uniform(1, 3))]))
    factors = fit_costs(merge(seen)).factors.values()
    assert 1 < min(factors) <= max(factors) < 3


def test_leaving_a_program_out_exposes_what_the_first_figure_hides():
    made = {name: priced_by_class(name, seed) for seed, name in enumerate("abc")}
    profiles = {name: [profile] for name, (profile, _) in made.items()}
    whole = {name: [joules * 0.99, joules * 1.01] for name, (_, joules) in made.items()}
    for verdict in validate(profiles, whole):
        assert verdict.error == pytest.approx(0, abs=1e-9)
        assert verdict.left_out_error == pytest.approx(0, abs=0.01)
        assert verdict.unseen_share > 0.9

    # A program that misses the cache uses twice what its instructions suggest.
    (run,) = profiles["a"][0].runs
    run.blocks = run.blocks.replace(joules=2 * run.blocks.column("joules"))
    whole["a"] = [2 * made["a"][1]]
    verdict = next(validate(profiles, whole))
    assert verdict.error == pytest.approx(0, abs=0.01)
    assert verdict.left_out_error == pytest.approx(-0.5, abs=0.01)


def test_profiles_become_csv_json_lines_and_costs_for_estimate(built):
    kernels = built(SAMPLES / "kernels/kernels.c")
    documents = []
    for name in ("gcd", "sieve"):
        documents.append(profile(kernels, name, "0.1"))
        Path("profile.greencc").rename(f"{name}.greencc")
    dataset = ("greencc", "dataset", "gcd.greencc", "sieve.greencc", "-o")
    summary = sh(*dataset, "blocks.csv", "--costs", "costs.json").stdout
    sh(*dataset, "blocks.jsonl")
    rows = [json.loads(line) for line in Path("blocks.jsonl").read_text().splitlines()]
    with open("blocks.csv", newline="") as file:
        assert [row["assembly"] for row in csv.DictReader(file)] == [r["assembly"] for r in rows]
    assert f"{len(rows)} unique blocks" in summary
    assert "modelled totals" in summary
    assert len({row["id"] for row in rows}) == len(rows)
    assert max(row["programs"] for row in rows) == 2
    instructions = sum(document["counted"]["instructions"] for document in documents)
    assert sum(row["executions"] * row["instructions"] for row in rows) == instructions

    def estimate(*options):
        (target,) = json.loads(
            sh("greencc", "estimate", kernels, "--format", "json", *options).stdout
        )["targets"]
        return target["cost_table"], sum(row["joules"] for row in target["functions"])

    costs = json.loads(Path("costs.json").read_text())
    assert costs["factors"] == read_costs(Path("costs.json")).factors
    Path("double.json").write_text(
        json.dumps(costs | {"factors": dict.fromkeys(costs["factors"], 2)})
    )
    (_, usual), (table, doubled) = estimate(), estimate("--costs", "double.json")
    assert "fitted-on-modelled" in table
    assert doubled == pytest.approx(2 * usual)

    arguments = ("greencc", "validate", "gcd.greencc", "sieve.greencc", "--runs", "2")
    text = " ".join(sh(*arguments).stdout.split())
    assert "no claim of accuracy can be made" in text
    assert "include its probes" in text


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        '{"format": 2}',
        json.dumps(
            {
                "format": 1,
                "isa": "x86-64",
                "table": "x86-64/0",
                "factors": {},
                "machine": "",
                "basis": "",
            }
        ),
    ],
)
def test_other_files_are_not_taken_for_costs(text):
    Path("costs.json").write_text(text)
    with pytest.raises(GreenccError, match=r"dataset --costs costs\.json` writes one"):
        read_costs(Path("costs.json"))


def test_a_profile_with_no_counts_is_refused():
    profile("true")
    result = sh("greencc", "dataset", "profile.greencc", "-o", "blocks.csv", status=2)
    assert "no block counts" in result.stderr
    result = sh("greencc", "dataset", "profile.greencc", "-o", "profile.greencc", status=2)
    assert "named twice" in result.stderr


def test_one_command_validates_on_the_shipped_workloads():
    options = ("--workloads", "--scale", "0.01", "--runs", "1", "--format", "json")
    document = json.loads(sh("greencc", "validate", *options).stdout)
    assert document["basis"] == "modelled"
    assert {"gcd", "matmul", "nqueens", "wordfreq"} < {
        row["program"] for row in document["programs"]
    }
    assert all(row["left_out_joules"] > 0 < row["whole_joules"] for row in document["programs"])
    (warning,) = document["warnings"]
    assert "no claim of accuracy" in warning
