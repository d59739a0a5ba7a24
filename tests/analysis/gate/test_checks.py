"""The verdicts, on invented profiles whose truth is known."""

import random

import pytest
from msgspec import structs
from scipy.stats import t

from greencc.analysis.gate.judging import Side, compare_pair
from greencc.analysis.gate.policy import Policy

MILLION = 10**6


def judge(before, after, **policy):
    outcome = compare_pair(Side(before), Side(after), Policy(**{"limit": 0.02} | policy), "app")
    return outcome.judgements[0]


@pytest.mark.parametrize("repeats", [1, 3])
@pytest.mark.parametrize(("count", "verdict"), [(1021, "fail"), (1020, "pass"), (500, "pass")])
def test_exact_counts_decide_alone(invented, repeats, count, verdict):
    found = judge(invented([1000] * repeats), invented([count] * repeats, start=100))
    assert (found.verdict, found.checks["counts"].exact) == (verdict, True)


def test_varying_counts_fail_only_if_the_whole_interval_is_past_the_limit(invented):
    before = invented([990, 1000, 1010, 1000])
    assert judge(before, invented([1020, 1030, 1040, 1030], start=100)).verdict == "unsure"
    assert judge(before, invented([1090, 1100, 1110, 1100], start=100)).verdict == "fail"
    assert judge(before, invented([940, 950, 960, 950], start=100)).verdict == "pass"


def test_a_single_run_against_repeats_gets_a_prediction_interval(invented):
    found = judge(invented([1000]), invented([1020, 1030, 1040]))
    margin = t.ppf(0.995, 2) * 10 * (1 + 1 / 3) ** 0.5 / 1000
    assert found.checks["counts"].interval == pytest.approx((0.03 - margin, 0.03 + margin))


def test_noise_seldom_fails_and_a_clear_rise_nearly_always_does(invented):
    rng = random.Random(1)

    def side(start, library):
        counts = [round(rng.gauss(MILLION, 0.02 * MILLION)) for _ in range(5)]
        slowness = [rng.lognormvariate(0, 0.1) for _ in counts]
        return invented(counts, slowness, [library * factor for factor in slowness], start)

    same = [judge(side(0, 0.3), side(0.5, 0.3)).verdict for _ in range(300)]
    worse = [judge(side(0, 0.3), side(0.5, 0.6)).verdict for _ in range(100)]
    assert same.count("fail") <= 1
    assert worse.count("fail") >= 95


def test_a_single_pair_does_not_judge_energy(invented):
    found = judge(invented([1000]), invented([1000], own=3.0, library=3.0))
    assert found.verdicts == {"counts": "pass", "libraries": "not judged", "energy": "not judged"}
    assert "--repeat" in found.checks["energy"].doubt


def test_a_single_pair_of_the_same_binary_does_not_fail(invented):
    sides = invented([1000]), invented([1100])
    for side in sides:
        side.runs[0].objects[0].build_id = "same"
    found = judge(*sides)
    assert found.verdict == "unsure"
    assert "--repeat" in found.checks["counts"].doubt


def test_a_single_pair_whose_unchanged_code_moved_both_ways_does_not_fail(invented):
    before, after = invented([{"a": 500, "b": 500}]), invented([{"a": 560, "b": 490}])
    assert judge(before, after).verdict == "unsure"
    first, *rest = after.runs[0].instructions
    after.runs[0].instructions = [structs.replace(first, text="mul"), *rest]
    assert judge(before, after).verdict == "fail"


def test_a_slower_machine_fails_nothing_unless_the_sides_took_turns(invented):
    before = invented([1000] * 5, 1.0, 1.0)
    assert judge(before, invented([1000] * 5, 1.8, 1.8, start=100)).verdict == "unsure"
    assert judge(before, invented([1000] * 5, 1.8, 1.8, start=0.5)).verdict == "fail"


def test_memory_cost_fails_by_the_whole_energy(invented):
    found = judge(invented([1000] * 3), invented([1000] * 3, own=[1.29, 1.3, 1.31], start=0.5))
    assert found.verdicts == {"counts": "pass", "libraries": "pass", "energy": "fail"}
    assert (found.cause().file, found.cause().line) == ("a.c", 1)


def test_library_cost_is_not_hidden_by_the_noise_of_the_rest(invented):
    own = [0.7, 1.0, 1.3, 1.0]
    found = judge(invented([1000] * 4, own), invented([1000] * 4, own, library=0.2, start=100))
    assert found.verdicts == {"counts": "pass", "libraries": "fail", "energy": "unsure"}
    assert found.cause().line == 7


def test_work_that_moved_into_a_library_is_no_rise(invented):
    after = invented([200] * 4, own=0.2, library=0.4, start=0.5)
    assert judge(invented([1000] * 4), after).verdict == "pass"


def test_a_change_that_lies_mostly_in_libraries_is_not_put_down_to_counts(invented):
    found = judge(invented([1000], own=0.1, library=2), invented([1100], own=0.11, start=0.5))
    assert (found.verdict, found.ruling.evidence) == ("unsure", "libraries")
    assert found.ruling.change < -0.9


def test_one_sample_in_every_repeat_is_not_certainty(invented):
    before, after = invented([9] * 3, 0.2), invented([9] * 3, 0.2, 0.001, start=0.5)
    assert judge(before, after, limit=0).verdicts["libraries"] == "unsure"


def test_short_runs_are_judged_by_counts_only(invented):
    found = judge(invented([9] * 5, 0.01), invented([9] * 5, 0.012, start=0.5))
    assert (found.verdict, found.verdicts["energy"]) == ("pass", "not judged")


def test_the_floor_spares_a_small_rise(invented):
    sides = invented([MILLION]), invented([2 * MILLION])
    assert judge(*sides, floor_joules=1.1).verdict == "pass"
    assert judge(*sides, floor_joules=0.9).verdict == "fail"


def test_excluded_code_and_the_libraries_that_it_calls_do_not_count(invented):
    def side(count, **options):
        counts = {("theirs", "/project/vendor/z/a.c"): count, "ours": 1000}
        return invented([counts] * 3, own=1 + count / 1000, **options)

    sides = side(1000), side(2000, library=1.0, start=0.5)
    assert set(judge(*sides, exclude=("vend",)).verdicts.values()) == {"fail"}
    found = judge(*sides, exclude=("vendor",))
    assert [check.change for check in found.checks.values()] == pytest.approx([0, 0, 0])
    assert "theirs" not in [row.name for row in found.functions]
    # The folders above the project are no part of a path.
    assert judge(*sides, exclude=("project",)).verdict == "fail"


def test_counts_are_weighed_by_the_energy_that_they_cover(invented):
    before = invented([1000], own=0.02, library=0.98)
    small = judge(before, invented([1320], own=0.026, library=0.98))
    assert (small.verdict, small.ruling.change) == ("pass", pytest.approx(0.32 * 0.02))
    assert small.checks["counts"].covered_share == pytest.approx(0.02)
    assert judge(before, invented([9000], own=0.18, library=0.98)).verdict == "fail"


@pytest.mark.parametrize(("repeats", "start"), [(1, 100), (4, 100), (4, 0.5)])
def test_a_saving_that_moves_work_out_of_a_library_never_fails(invented, repeats, start):
    before = invented([1000] * repeats, own=0.05, library=0.95)
    found = judge(before, invented([13_000] * repeats, own=0.24, library=0.01, start=start))
    expected = ("unsure", "unsure") if repeats == 1 else ("pass", "better")
    assert (found.verdict, found.ruling.direction) == expected


@pytest.mark.parametrize("own", [[2.0], [1.2, 2.0, 2.8]])
def test_energy_that_doubled_is_never_a_pass(invented, own):
    counts = [1000] * len(own)
    assert judge(invented(counts), invented(counts, own, start=0.5)).verdict == "unsure"


def test_pairing_sees_through_a_drift(invented):
    drift = [1.0, 1.3, 1.6, 1.9, 1.5, 1.1]
    after = [1.15 * joules + noise for joules, noise in zip(drift, [0.01, -0.01] * 3, strict=True)]
    found = judge(invented([1000] * 6, drift), invented([1000] * 6, after, start=0.5))
    assert (found.verdict, found.ruling.evidence) == ("fail", "energy")


def test_timed_runs_that_suggest_a_saving_keep_counts_from_failing(invented):
    """As when a prefetch adds instructions."""
    after = invented([1100] * 4, [0.6, 0.9, 0.7, 1.0], start=0.5)
    assert judge(invented([1000] * 4), after).verdict == "unsure"
