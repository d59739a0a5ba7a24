import pytest

from tests.support.commands import function, profile


def test_a_region_that_holds_one_function_has_its_joules(built, sampler):
    document = profile(built("unequal_probes.c"), launcher=sampler[1])
    energy, regions = document["energy"], {row["name"]: row for row in document["regions"]}
    assert energy["probe_joules"] > 0.04 * energy["total_joules"]
    divides = function(document, "divides")
    # A sample may also fall in the kernel while the region is open.
    others = (regions["one"]["samples"] - divides["samples"]) / divides["samples"]
    assert regions["one"]["joules"] == pytest.approx(divides["joules"], rel=1e-6 + 1.5 * others)
    assert sum(row["self_joules"] for row in regions.values()) == pytest.approx(
        energy["program_joules"]
    )
    threads = sum(row["joules"] for row in document["threads"] if row["kind"] == "thread")
    assert threads == pytest.approx(energy["program_joules"])


def test_time_in_a_library_is_not_booked_to_probes(built):
    """A hundred thousand probes, of a nanosecond at most, beside 6 GB read by strlen."""
    document = profile(built("unequal_probes.c"), "library", options=["--tracer", "count"])
    energy = document["energy"]
    assert 0 < energy["probe_joules"] < 0.01 * energy["total_joules"]


def test_functions_without_samples_stay_in_their_thread(built):
    document = profile(built("many_functions.c"))
    assert sum(not row["samples"] for row in document["functions"]) > 20
    first = max(row["joules"] for row in document["threads"] if row["samples"])
    assert first > 0.8 * document["energy"]["program_joules"]
