import time
from datetime import datetime, timezone
from pathlib import Path

import pytest

from greencc.base.errors import GreenccError
from greencc.meters.choice import choose_meter
from greencc.meters.wattmeter_csv import read_energy_csv
from greencc.record.idle import idle_power
from tests.support.commands import profile, warned

CLEAN = "time,watts\n0,10.5\n0.5,1200.5\n1.5,20\n"
GERMAN = "Zeit;Leistung [W]\r\n0;10,5\r\n0,5;1.200,5\r\n1,5;20\r\n"
SAVED = {
    "clean": CLEAN,
    "bom and case": "\ufeff" + CLEAN.replace("time,watts", "TIME, Watts "),
    "german": GERMAN,
    "everything": "\ufeffsep=;\r\nPower log, time zone UTC;\r\n;\r\n" + GERMAN + ";\r\n\r\n",
    "utf-16 tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows-1252": "t (µs),P (W)\n0,10.5\n500000,1200.5\n1500000,20\n".encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "quoted commas": 'time,watts\n0,"10,5"\n"0,5","1200,5"\n"1,5",20\n',
    "thousands": 'time,watts\n0,10.5\n0.5,"1,200.5"\n1.5,20\n',
    "units row": "Time,Power\nms,kW\n0,0.0105\n500,1.2005\n1500,0.02\n",
    "units in cells": "time,power\n0,10.5 W\n0.5,1200.5 W\n1.5,20 W\n",
    "other columns": "Volts,Power Factor,ActivePower_mW,Energy (kWh),time_s\n"
    "230,0.9,10500,0,0\n230,0.9,1200500,0,0.5\n230,0.9,20000,0,1.5\n",
    "gaps and comments": "# log\ntime,watts\n0,10.5\n0.2,\n0.3,#N/A\n"
    "# x\ntime,watts\n0.5,1200.5\n1.5,20",
    "total and average": CLEAN + "Total,1231\n,\nAverage:,410.3\n",
    "newest first": "time,watts\n1.5,20\n0.5,1200.5\n0,10.5\n",
    "energy": "seconds,joules\n0,100\n0.5,402.75\n1.5,1013\n",
    "microjoules": "time_ns,energy_uj\n0,0\n500000000,302750000\n1500000000,913000000\n",
}


def read(content):
    Path("log.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return [values.tolist() for values in read_energy_csv("log.csv")[:2]]


@pytest.mark.parametrize("form", SAVED)
def test_however_it_was_saved_the_result_is_the_same(form):
    assert read(SAVED[form]) == [pytest.approx([0, 0.5, 1.5]), pytest.approx([0, 302.75, 913])]


@pytest.mark.parametrize(
    "stamp",
    [
        "1741957509.25",
        "1741957509250",
        "2025-03-14T13:05:09.25Z",
        "2025-03-14 14:05:09.25+01:00",
        "14.03.2025 13:05:09,25 UTC",
        "14 Mar 2025 13:05:09.25Z",
        "14-MAR-25 13:05:09.25 UTC",
        "Friday, March 14, 2025 1:05:09.25 PM GMT",
        "3/14/25 8:05:09.25 AM -0500",
    ],
)
def test_time_stamps(stamp):
    times, _ = read(f"timestamp;watts\n{stamp};1\n{stamp.replace('09', '10')};1\n")
    assert times == pytest.approx([1741957509.25, 1741957510.25], abs=1e-3, rel=0)


@pytest.mark.parametrize("order", ["%d/%m/%Y", "%m/%d/%Y"])
def test_a_date_column_is_read_as_the_nearer_day(order):
    now = datetime.now().replace(microsecond=0)
    rows = [f"{now:{order}},{now:%H:%M:%S}{fraction},5" for fraction in ("", ".5")]
    assert read("\n".join(["Date,Time,Watts", *rows]))[0][0] == now.timestamp()


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("", "no header row"),
        ("0,1\n1,2\n", "needs columns named like `time`"),
        ("time,watts\n0,1\n", "fewer than two"),
        ("time,watts\n0,1\n1,lots\n", "line 3: 'lots' under 'watts'"),
        ("time,watts\n0,1\n1,1e999\n", "line 3: '1e999'"),
        ("time,watts\n0,1\n1,2 kW\n", "line 3: '2 kW'"),
        ("time,watts\n0,10,5\n1,11,5\n", "line 2: 3 cells under 2 headings"),
        ('time,watts\n0,"1,234"\n1,"1,300"\n', "decimals or thousands"),
        ("time,watts\n0,1\n2,1\n1,1\n3,1\n", "line 4: the time goes back"),
        ("time,watts\n0,1\n1,-1\n", "line 3: 'watts' is negative"),
        ("time,joules\n0,5\n1,6\n2,4\n", "line 4: 'joules' falls"),
        ("time,a_watts,b_watts\n0,1,1\n1,1,1\n", "choose one, as in .log.csv#a_watts"),
        ("time,watts\n1/3/2025 14:05:00,1\n1/3/2025 14:05:01,1\n", "either way round"),
        ("time,watts\n5 Foo 2025 14:05:00,1\n", "not a time"),
        ("time,watts\n1/2/2025 14:05,1\n1/2/2025 14:06,1\n", "line 2: .* not a time to the second"),
        (b"PK\3\4\0\0", "save it as CSV"),
    ],
)
def test_the_message_names_the_cause(content, said):
    with pytest.raises(GreenccError, match=said):
        read(content)


@pytest.mark.parametrize("days", [("01/03/2025", "02/03/2025"), ("03/01/2025", "03/02/2025")])
def test_a_log_that_crosses_midnight_is_read_without_a_gap(days):
    times, joules = read(f"time,watts\n{days[0]} 23:59:59Z,10\n{days[1]} 00:00:02Z,10\n")
    assert (times[0], joules[-1]) == (1740873599, 30)


def test_the_time_of_the_run_settles_the_order_of_a_date():
    Path("log.csv").write_text("time,watts\n01/03/2025 12:00:00Z,1\n01/03/2025 12:00:01Z,1\n")
    for noon in (1740830400, 1735905600):
        assert read_energy_csv("log.csv", around=noon + 5)[0][0] == noon


@pytest.mark.parametrize(("heading", "watts"), [("cpu_energy", 30), ("CORE0_ENERGY (J)", 2)])
def test_one_of_several_readings_is_chosen_by_its_heading(heading, watts):
    now = int(time.time())
    rows = (f"{now + n},{200 + 2 * n},{900 + 30 * n}\n" for n in range(-9, 9))
    Path("a#b.csv").write_text("".join(["Time,CORE0_ENERGY (J),CPU_ENERGY (J)\n", *rows]))
    assert choose_meter(f"csv:a#b.csv#{heading}", []).recent_watts() == pytest.approx(watts)
    with pytest.raises(GreenccError, match="no reading named 'gpu', only 'CORE0"):
        choose_meter("csv:a#b.csv#gpu", [])


def write_log(offsets, watts):
    """Its last line is half written."""
    now = time.time()
    stamps = [datetime.fromtimestamp(now + offset, timezone.utc).isoformat() for offset in offsets]
    rows = [f"{stamp},{watts(offset)}" for stamp, offset in zip(stamps, offsets, strict=True)]
    Path("log.csv").write_text("\n".join(["time,watts", *rows, stamps[-1][:12]]))
    return choose_meter("csv:log.csv", [])


def test_a_run_gets_its_part_of_the_log_and_idle_from_before(poll, watts):
    meter = write_log([n / 2 for n in range(-120, 120)], lambda at: 50 if at >= -1 else 20)
    assert meter.period_ns == pytest.approx(0.5e9)
    assert idle_power(meter, []).channel_watts == pytest.approx((20,))
    rows, _ = poll(meter, lambda: time.sleep(0.1))
    assert watts(rows) == pytest.approx([50], rel=1e-3)


def test_a_gap_in_the_log_is_flagged(poll):
    meter = write_log([-4, -3, -2, -1, 60, 61], lambda at: 50 + at)
    _, warnings = poll(meter, lambda: time.sleep(0.1))
    assert "which is interpolated" in warnings[-1]


@pytest.mark.parametrize(
    ("watts_at", "step", "doubt"),
    [
        (lambda at: 50 if at > -2 else 20, 0.02, None),
        (lambda at: 50 if at > -40 else 20, 0.02, "did not move"),
        (lambda at: 100 + at, 30, "too slow"),
    ],
    ids=["moves", "still", "slow"],
)
def test_a_run_is_measured_only_by_a_log_that_follows_it(watts_at, step, doubt):
    write_log([n * step for n in range(int(-60 / step), int(61 / step))], watts_at)
    document = profile("sleep", "0.1", options=["--meter", "csv:log.csv", "--tracer", "none"])
    assert document["basis"] == ("modelled" if doubt else "measured")
    assert not doubt or warned(document, doubt)


def test_a_log_of_another_time_is_refused():
    with pytest.raises(GreenccError, match="time zone"):
        write_log([-3601, -3600], lambda _: 50)


def test_day_numbers_are_not_taken_for_seconds():
    today = time.time() / 86400 + 25569
    rows = f"{today:.6f},5\n{today + 1e-4:.6f},5\n"
    assert len(read(f"time (s),watts\n{rows}")[0]) == 2
    with pytest.raises(GreenccError, match="day numbers"):
        read(f"time,watts\n{rows}")


def test_an_energy_counter_that_is_reset_loses_that_span():
    Path("log.csv").write_text("time,Wh\n0,5\n1,6\n2,0\n3,2\n")
    warnings = []
    assert read_energy_csv("log.csv", warnings)[1].tolist() == [0, 3600, 3600, 10800]
    assert "reset 1 time" in warnings[0]


def test_a_failed_formula_in_the_first_cell_does_not_hide_its_row(tmp_path):
    (tmp_path / "log.csv").write_text("n,time,watts\n1,0,5\n#VALUE!,1,6\n3,2,7\n")
    assert read_energy_csv(tmp_path / "log.csv")[0].tolist() == [0, 1, 2]
