from pathlib import Path

import pytest

from greencc.meters.event_energy import choose_event_model
from greencc.models.calibration import find_calibration
from greencc.models.events import read_event_model
from tests.support.commands import sh
from tests.support.readings import KNOWN_NANOJOULES, simulate

EVENTS = "cycles,instructions,cache-misses,branch-misses"


def write(header, readings=lambda watts: [watts], seconds=1):
    seen = simulate(0, rows=60, noise=0)
    rows = [
        [f"{rate * seconds:.0f}" for rate in rates] + [f"{value:.4f}" for value in readings(watts)]
        for watts, *rates in zip(seen.watts, *seen.events.values(), strict=True)
    ]
    Path("runs.csv").write_text("\n".join([header, *map(",".join, rows)]) + "\n")
    return Path("runs.csv")


def weights(result):
    return pytest.approx(result["events"]["nanojoules"], rel=1e-3)


def test_later_runs_use_the_fit(calibrate):
    assert weights(calibrate("--csv", write(f"{EVENTS},watts"))) == KNOWN_NANOJOULES
    model, fitted = choose_event_model("events", [])
    assert (model.nanojoules, fitted) == (pytest.approx(KNOWN_NANOJOULES, rel=1e-3), True)


def test_a_spreadsheet_gives_the_same_result(calibrate):
    path = write(f"{EVENTS},watts")
    clean = calibrate("--csv", path)
    saved = path.read_text().replace(",", ";").replace(".", ",").title().replace("-", " ")
    path.write_text(f"\ufeffCounter readings;;\n\n{saved};;;\n", newline="\r\n", encoding="utf-8")
    assert calibrate("--csv", path) == clean


def test_joules_and_counts_over_a_duration(calibrate):
    path = write(f"{EVENTS},Energy (J),runtime_ms", lambda watts: [watts * 2.5, 2500], seconds=2.5)
    assert weights(calibrate("--csv", path)) == KNOWN_NANOJOULES


def test_package_and_dram_are_added_unless_columns_are_named(calibrate):
    path = write(f"{EVENTS},package_power,core_power,dram_power", lambda w: [w - 4, w / 2, 4])
    assert calibrate("--csv", path)["idle_watts"] == pytest.approx(15, rel=1e-3)
    cores = calibrate("--csv", path, "--power", "core_power")
    assert cores["idle_watts"] == pytest.approx(7.5, rel=1e-3)


def test_a_model_file_or_a_dry_run_stores_nothing(calibrate):
    path = write(f"{EVENTS},watts")
    assert calibrate("--csv", path, "--dry-run")["stored"] is None
    assert (
        weights(calibrate("--csv", path, "-o", "m.json")) == read_event_model("m.json").nanojoules
    )
    assert find_calibration() is None


@pytest.mark.parametrize(
    ("header", "said"),
    [
        ("a,b,c,d,watts", "such as `cycles`"),
        (f"{EVENTS},joules", "add a `seconds` column"),
        ("cycles,cpu_cycles,c,d,watts", "two columns of cycles"),
        ("cycles,b,c,wall_watts,plug_watts", "pick with --power"),
    ],
)
def test_the_message_names_the_cause(calibrate, header, said):
    assert said in calibrate("--csv", write(header), status=2)


def test_too_few_rows(calibrate):
    Path("few.csv").write_text("cycles,watts\n1,2\n3,\n")
    assert "only 1 complete rows" in calibrate("--csv", "few.csv", status=2)


def test_the_readings_are_never_overwritten(tmp_path):
    (tmp_path / "k.csv").write_text("watts\n1\n")
    result = sh("greencc", "calibrate", "--csv", "k.csv", "-o", "k.csv", status=2)
    assert "another name" in result.stderr


@pytest.mark.parametrize(
    ("headings", "unit"),
    [
        ("task-clock,watts\nms,W", ""),
        ("task-clock (ms),watts\nms,-", ""),
        ("task-clock (ms),W", " ms"),
    ],
)
def test_the_unit_of_cpu_time_may_stand_anywhere(calibrate, headings, unit):
    rows = [f"{cpus * 1000}{unit},{10 + 6 * cpus}" for cpus in (0.25, 0.5, 1, 2) * 10]
    Path("runs.csv").write_text("\n".join([headings, *rows]))
    assert calibrate("--csv", "runs.csv")["cpu_watts"]["watts"] == pytest.approx(6)


def test_milliseconds_are_not_taken_for_nanoseconds(calibrate):
    Path("runs.csv").write_text("task-clock,watts\n" + "500,13\n1000,16\n" * 10)
    assert "`task-clock (ms)`" in calibrate("--csv", "runs.csv", status=2)
