"""Totals, averages and index columns in a file of samples, and the honest rows that look like them."""

import random
from pathlib import Path

import pytest

from rabbitsim import InputError
from rabbitsim.scenario import load
from rabbitsim.scenario.samples import MAX_SAMPLES, read_samples

FAULTS = Path(__file__).parents[1] / "faults" / "files"
TIMES = [12, 31, 18, 25, 44, 9, 16]  # the sum is 155, the average 22.14 and the median 18
IDS = " ".join(f"r{n},{time}" for n, time in enumerate(TIMES))
NAMES = " ".join(f"{name},{time}" for name, time in zip("abcdefg", TIMES, strict=True))
LONE = " ".join(map(str, TIMES))


@pytest.fixture
def read(tmp_path):
    """Return a function that reads rows, with spaces between them, as milliseconds. The first row is on line 2."""

    def read(rows, header=None):
        header = header or ("name,took" if "," in rows else "took")
        (tmp_path / "took.csv").write_text("\n".join([header, *rows.split()]), "utf-8")
        return [time / 1e6 for time in read_samples(tmp_path / "took.csv", "took", "ms")]

    return read


def work_in(name):
    return [time / 1e6 for time in load(FAULTS / name).consumers["worker"].work.times]


def test_the_grand_total_of_a_pivot_table_is_not_a_sample():
    times = work_in("pivot.yaml")
    assert (len(times), sum(times), max(times)) == (200, 3991, 25)


def test_samples_may_be_called_total_and_sum():
    assert read_samples(FAULTS / "rows-named-total.csv", "took_ms", None) == (900e6, 800e6, 10e6, 12e6)


def test_samples_called_total_are_checked_and_added_up_like_the_others(read):
    assert read("total,900 sum,800 list,10 get,12 Total,1722") == [900, 800, 10, 12]
    with pytest.raises(InputError, match="line 2: 'n/a' is not a duration"):
        read("total,n/a sum,800 list,10 get,12")


def test_a_pandas_series_is_read_without_its_index():
    assert work_in("series.yaml") == [120, 35, 48]


@pytest.mark.parametrize("label", ["Total", "Totals", "Summe", "Итого", "合計", "Q1", ""])
@pytest.mark.parametrize("rows", [IDS, NAMES])
def test_a_total_is_known_by_its_value_above_or_below(read, rows, label):
    assert read(f"{rows} {label},155") == read(f"{label},155 {rows}") == TIMES


@pytest.mark.parametrize(
    "rows",
    [
        f"{LONE} 155",
        f"{LONE} 155 22.1",
        f"{LONE} 22.14",
        f"{IDS} Summe,156",  # the samples are shown rounded, and the total is of the exact times
        f"{IDS} Summe,0.2s",
        f"{IDS} Moyenne,22",
        f"{NAMES} Mittelwert,22.14",
        f"{NAMES} Mittelwert,22 Summe,155",
        f"{NAMES} Summe,155 Anzahl,7 Min,9 Max,44 Median,18",
        "a,12 b,31 c,18 Ost,61 d,25 e,44 f,9 g,16 West,94",
        "a,12 b,31 c,18 Ost,61 d,25 e,44 f,9 g,16 West,94 Gesamt,155",
        "Ost,61 a,12 b,31 c,18 Nord,25 d,25 West,69 e,44 f,9 g,16 Gesamt,155",
        "1,12 2,31 3,18 Ost,20.3 4,25 5,44 6,9 7,16 West,23.5 Gesamt,22.1",
        "a,12 b,31 A,43 c,18 B,18 Ost,61 d,25 e,44 C,69 f,9 g,16 D,25 West,94 Gesamt,155",
    ],
)
def test_rounded_totals_subtotals_and_averages_are_left_out(read, rows):
    assert read(rows) == TIMES


@pytest.mark.parametrize(
    "rows",
    [
        f"{IDS} Total,99999",  # the total of more rows than were saved
        f"{IDS} Total,n/a",
        f"{IDS} Total,1,550",
        f"{NAMES} TOTAL,30",  # a weighted average, as in the report of a load test
        f"{NAMES} Average:,22",
        "a,12 b,31 Total,43 Mean,21.5 c,18 d,25 e,44 f,9 g,16 Total,112 Mean,22.4",
        "a,12 b,31 c,18 d,25 e,44 Sum,130 f,9 g,16",
    ],
)
def test_the_totals_in_stored_files_are_still_left_out(read, rows):
    assert read(rows) == TIMES


def test_a_label_confirms_the_total_of_a_few_rows(read):
    assert read("1,10 2,10 Summe,20") == read("a,10 b,10 Total,20") == [10, 10]


@pytest.mark.parametrize("total", ["1.550", "1,550", "1'550"])
def test_only_the_total_may_be_long_enough_for_a_thousands_separator(read, total):
    rows = " ".join(f"a;{time}0" for time in TIMES)
    assert read(f"{rows} Summe;{total}", "name;took") == [10 * time for time in TIMES]


@pytest.mark.parametrize(
    "times",
    [
        [10, 10, 20],
        [10, 20, 30],
        [10, 20, 15],
        [10] * 12,
        [0, 0, 0, 5, 5],
        [0] * 6,
        [5, 5, 7, 7, 9, 9, 11, 11, 13, 13],
        [1, 2, 4, 8, 16, 32],
        [*TIMES, 22],
        [*TIMES, 160],
        [*TIMES, 30_000],
        [30_000, *TIMES],
    ],
)
def test_honest_rows_are_kept(read, times):
    assert read(" ".join(map(str, times))) == read(" ".join(f"r{n},{t}" for n, t in enumerate(times))) == times


@pytest.mark.parametrize(
    ("rows", "words", "fixed"),
    [
        ("10 20 30 60", "line 5: 60 .* move it to another place", "10 20 60 30"),
        ("10 10 10 10 10 50", "line 7: 50 ", "10 10 50 10 10 10"),
        (f"{LONE} 156", "line 9: 156 ", "12 31 18 156 25 44 9 16"),
        (f"{NAMES} Summe,155 Streuung,11.9", "line 9: 155 .* any other summary rows", NAMES),
        ("list,10 get,12 total,900", "line 4: 900 .* called 'total'.* rename it", "list,10 get,12 /total,900"),
    ],
)
def test_a_doubtful_row_gets_both_readings_and_a_fix_that_works(read, rows, words, fixed):
    with pytest.raises(InputError, match=words) as raised:
        read(rows)
    assert "may be a total or a sample" in str(raised.value)
    assert len(read(fixed)) == len(fixed.split())


@pytest.mark.parametrize(
    ("text", "times"),
    [
        (",0\n7,120.5\n3,35.0\n", [120.5, 35]),
        (",took\n0,120\n1,35\n2,48\n", [120, 35, 48]),
        ('"","x"\n"1",120\n"2",35\n', [120, 35]),
        ("took\n0,120\n1,35\n2,48\n", [0.12, 1.35, 2.48]),
        ("1,5\n2,5\n3,5\n", [1.5, 2.5, 3.5]),
        (",5\n,25\n", [0.5, 0.25]),
    ],
)
def test_the_header_tells_an_index_from_decimal_commas(tmp_path, text, times):
    (tmp_path / "took.csv").write_text(text)
    assert [time / 1e6 for time in read_samples(tmp_path / "took.csv", None, "ms")] == times


def test_numbered_rows_with_no_header_get_both_readings(tmp_path):
    (tmp_path / "took.csv").write_text("0,120\n1,35\n2,48\n")
    with pytest.raises(InputError, match=r"line 1: 0,120 may be one number .* row 0 and the duration 120"):
        read_samples(tmp_path / "took.csv", None, "ms")


def test_measured_times_are_all_kept_and_their_total_is_not(read):
    chance = random.Random(1)
    for count in [*range(20, 220), MAX_SAMPLES]:
        spread = chance.choice([0.01, 0.5, 2])
        times = [round(chance.lognormvariate(4, spread), 2) for _ in range(count)]
        rows = " ".join(map(str, times))
        assert read(f"{rows} {sum(times):.1f}") == pytest.approx(times)
        assert count == MAX_SAMPLES or read(rows) == pytest.approx(times)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("A,120/A,95/A,145/A Average,120/B,210/B,89/B Average,149.5/Grand Average,131.8", [120, 95, 145, 210, 89]),
        ("A,120/A,95/A Total,215/B,30/B Total,30/Grand Total,245", [120, 95, 30]),
        ("j1,77/j2,305/j3,120/Gesamt,9999", None),
        ("j1,10/j2,20/j3,30/j4,40/j5,50/j6,150", None),
    ],
)
def test_subtotals_are_left_out_and_a_doubtful_last_row_is_asked_about(tmp_path, rows, expected):
    (path := tmp_path / "times.csv").write_text(f"id,ms/{rows}".replace("/", "\n"))
    if expected:
        assert read_samples(path, "ms", None) == tuple(each * 10**6 for each in expected)
    else:
        with pytest.raises(InputError, match="may be a total or a sample"):
            read_samples(path, "ms", None)
