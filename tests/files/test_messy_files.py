"""A file as people really save it reads like a clean one, or is refused with the cause."""

import gzip
from datetime import datetime

import pytest

from offbeat.errors import OffbeatError
from offbeat.ingest.files import FileOptions, delimited, read_file
from offbeat.units import HOUR, MINUTE, to_micros

CLEAN = "date,sales\n2024-01-30,1234.5\n2024-01-31,-7\n2024-02-01,0.25\n"


def micros(text):
    return to_micros(datetime.fromisoformat(f"{text}+00:00" if "T" in text else f"{text}T00:00+00:00"))


MESSY = {
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "german": "Datum;Umsatz\n30.01.2024;1.234,5\n31.01.2024;-7\n01.02.2024;0,25\n",
    "german, no header": "30.01.2024;1234,5\n31.01.2024;-7,0\n01.02.2024;0,25\n",
    "french": "Jour;Ventes\n30/01/2024;1\u202f234,5 €\n31/01/2024;\u22127 €\n01/02/2024;0,25 €\n",
    "american": 'Date,Sales\n1/30/24,"$1,234.50"\n1/31/24,($7.00)\n2/1/24,$0.25\n',
    "title and details": "Sales report\nExported,2024-03-01\nRows,3\n\n" + CLEAN,
    "units and total": CLEAN.replace("sales\n", "sales\n,EUR\n") + "Total,1227.75\n",
    "empty rows": CLEAN.replace("\n", "\n\n,\n  \n"),
    "spaces": ' DATE , Sales \n 2024-01-30 , "1,234.5"\n2024-01-31, -7 \n2024-02-01, .25\n',
    "trailing separators": "date,sales\n2024-01-30,1234.5,\n2024-01-31,-7,\n2024-02-01,0.25,,\n",
    "declared separator": "sep=|\n" + CLEAN.replace(",", "|"),
    "unsorted and reversed": "sales,date\n0.25,2024-02-01\n1234.5,2024-01-30\n-7,2024-01-31\n",
    "two files joined": CLEAN.replace("2024-02", "date,sales\n2024-02"),
    "row numbers": '"","date","sales"\n"1",2024-01-30,1234.5\n"2",2024-01-31,-7\n"3",2024-02-01,0.25\n',
    "date in parts": "Year,Month,Day,Sales\n2024,1,30,1234.5\n2024,Jan,31,-7\n2024,2,1,0.25\n",
    "blank markers": CLEAN + "2024-02-02,n/a\n2024-02-03,#DIV/0!\n2024-02-04,-\n",
}


@pytest.mark.parametrize("text", MESSY.values(), ids=MESSY)
def test_it_reads_like_the_clean_file(read, text):
    [series] = read(text)
    assert series.times.tolist() == [micros(day) for day in ("2024-01-30", "2024-01-31", "2024-02-01")]
    assert series.values.tolist() == [1234.5, -7, 0.25]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("1706706000", "2024-01-31T13:00"),
        ("1706706000.25", "2024-01-31T13:00:00.25"),
        ("1706706000123", "2024-01-31T13:00:00.123"),
        ("1706706000123456", "2024-01-31T13:00:00.123456"),
        ("1706706000123456999", "2024-01-31T13:00:00.123456"),
        ("-662688000", "1949-01-01"),
        ("2024-01-31T14:00:00+01:00", "2024-01-31T13:00"),
        ("2024-01-31 07:30:00.5-0530", "2024-01-31T13:00:00.5"),
        ("2024-01-31 14:00:00 +0100 CET", "2024-01-31T13:00"),
        ("2024-01-31 13:00 UTC", "2024-01-31T13:00"),
        ("2024/1/31 1:00 PM", "2024-01-31T13:00"),
        ("1/31/2024 12:05:00 AM", "2024-01-31T00:05"),
        ("Wed, 31 Jan 2024 13:00:00 GMT", "2024-01-31T13:00"),
        ("January 31st, 2024", "2024-01-31"),
        ("31-Jan-24", "2024-01-31"),
        ("01.02.2024 24:00", "2024-02-02"),
        ("20240131", "2024-01-31"),
        ("20240131T130000Z", "2024-01-31T13:00"),
        ("2024013113", "2024-01-31T13:00"),
        ("202402", "2024-02-01"),
        ("2024-02", "2024-02-01"),
        ("02/2024", "2024-02-01"),
        ("Jan-49", "1949-01-01"),
        ("Feb 2024", "2024-02-01"),
        ("Q3 2024", "2024-07-01"),
        ("2024-W05", "2024-01-29"),
        ("2024年1月31日", "2024-01-31"),
    ],
)
def test_ways_to_write_a_time(read, written, meant):
    assert read(f'time,value\n"{written}",1\n')[0].times.tolist() == [micros(meant)]


def test_date_and_clock_in_two_columns(read):
    assert read("Date,Time,kW\n31.01.2024,13:05,1\n")[0].times.tolist() == [micros("2024-01-31T13:05")]
    assert read("date,hour,kW\n2024-01-31,7,1\n")[0].times.tolist() == [micros("2024-01-31T07:00")]


def test_the_zone_applies_only_to_times_written_without_one(read):
    [series] = read("time,value\n2024-01-31 09:00:00,1\n2024-01-31T09:00:00Z,2\n", timezone="Europe/Berlin")
    assert series.times.tolist() == [micros("2024-01-31T08:00"), micros("2024-01-31T09:00")]


@pytest.mark.parametrize("order", [1, -1], ids=["oldest first", "newest first"])
def test_the_repeated_hour_in_autumn_loses_no_row(read, order):
    clock = ["01:30", "02:00", "02:30", "02:00", "02:30", "03:00"]
    rows = [f"2024-10-27 {time},{host},{i}\n" for i, time in enumerate(clock) for host in "ab"]
    first, second = read("time,host,value\n" + "".join(rows[::order]), timezone="Europe/Berlin")
    for series in (first, second):
        assert series.times.tolist() == [micros("2024-10-26T23:30") + i * 30 * MINUTE for i in range(6)]
        assert series.values.tolist() == list(range(6))


def test_a_midnight_that_clocks_skip_is_the_start_of_that_day(read):
    [series] = read("date,value\n2024-04-25,1\n2024-04-26,2\n2024-04-27,3\n", timezone="Africa/Cairo")
    assert (series.times[1:] - series.times[:-1]).tolist() == [24 * HOUR, 23 * HOUR]
    assert "change of clocks" in series.notes[0]


def test_a_late_row_settles_day_first_and_the_decimal_mark_for_the_early_ones(read, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 40)
    [series] = read("date;value\n" + "".join(f"{day:02}/02/2024;1.500\n" for day in range(1, 13)) + "13/02/2024;2,5\n")
    assert (series.times[0], series.values[0], series.values[-1]) == (micros("2024-02-01"), 1500, 2.5)


def test_whole_numbers_with_thousands_separators(read):
    cells = ["987", "1,204", "1,310", "1,500", "12,001", "2,750"]
    [series] = read("date,value\n" + "".join(f'2024-01-0{day},"{cell}"\n' for day, cell in enumerate(cells, start=1)))
    assert series.values.tolist() == [987, 1204, 1310, 1500, 12001, 2750]


@pytest.mark.parametrize(
    ("row", "hint", "options", "time", "value"),
    [
        ("01/02/2024;5", "--day-first or --month-first", {"date_order": "month-first"}, "2024-01-02", 5),
        ("2024-01-02;1.234", "--decimal point or --decimal comma", {"decimal": "comma"}, "2024-01-02", 1234),
        ("2024-01-02;1,234", "--decimal point or --decimal comma", {"decimal": "comma"}, "2024-01-02", 1.234),
        ("45293,5;5", "--time-format excel", {"time_format": "excel"}, "2024-01-02T12:00", 5),
        ("24-01-30;5\n24-01-31;5", "year first or last", {"time_format": "%y-%m-%d"}, "2024-01-30", 5),
    ],
)
def test_an_ambiguity_names_the_option_that_settles_it(read, row, hint, options, time, value):
    with pytest.raises(OffbeatError, match=hint):
        read(f"date;value\n{row}\n")
    [series] = read(f"date;value\n{row}\n", **options)
    assert (series.times[0], series.values[0]) == (micros(time), value)


def test_another_encoding_has_to_be_named(read):
    content = "date,city,value\n2024-01-30,Köln,1\n".encode("cp1252")
    with pytest.raises(OffbeatError, match="not UTF-8 text; name its --encoding"):
        read(content)
    assert read(content, encoding="cp1252")[0].labels == {"city": "Köln"}


@pytest.mark.parametrize("time", ["0000-01-01", "9999-12-31 23:59:59-19:00"])
def test_a_time_outside_the_years_1_to_9999_is_no_time(read, time):
    with pytest.raises(OffbeatError, match="is not a time"):
        read(CLEAN + f"{time},1\n" * 4)


def test_labels_that_nest_without_end_are_refused(read):
    with pytest.raises(OffbeatError, match="nested too deeply"):
        read(f"time,metric,labels,value\n2024-01-30,m,{{}},1\n2024-01-31,m,{'[' * 50_000},1\n")


def test_a_slip_is_skipped_and_shown(read):
    [series] = read(CLEAN + "2024-02-02,about 12\n2024-02-30,4\n")
    assert len(series.values) == 3
    assert series.notes == (
        "Skipped 1 unreadable time (first: '2024-02-30' in row 6).",
        "Skipped 1 unreadable number (first: 'about 12' in row 5).",
    )


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "the file is empty"),
        ("date,value\n", {}, "found no rows"),
        ("date,value\n2024-01-01,\n", {}, "no row with both a time and a value"),
        ("date,value\n2024-01-01,NaN\n", {}, "no finite value"),
        ("date,city\n2024-01-01,Oslo\n", {}, "no column of numbers"),
        ("date,value\n2024-01-01,high\n2024-01-02,low\n", {}, "row 2: 'high' is not a number"),
        ("date,value\nsoon,1\nlater,2\n", {}, "row 2: 'soon' is not a time"),
        ("a,b\n3.5,1\n2.5,2\n", {}, "no column of times among a, b"),
        ("ordered,shipped,value\n2024-01-01,2024-01-03,1\n", {}, "several columns hold dates"),
        (CLEAN + "2024-02-02,1,234\n", {}, "row 5 has 3 cells, but the header has 2"),
        ("shop,2024-01,2024-02,2024-03\na,1,2,3\nb,4,5,6\n", {}, "the dates run along row 1"),
        ("value\n1,5\n2,5\n", {}, "names one column"),
        (CLEAN + '2024-02-02,"1\n2024-02-03,2\n', {}, "row 5 has a quote"),
        ('{"time": "2024-01-01", "value": 1}\n{"time": ', {}, "line 2"),
        (gzip.compress(CLEAN.encode())[:-12], {}, "cannot be read"),
        (b"PK\x03\x04 and no more", {}, "not a spreadsheet"),
        (b"PAR1 and no more", {}, "cannot be read"),
        (CLEAN, {"value": ("sale",)}, "did you mean sales"),
        (CLEAN, {"value": ("date",), "time": ("date",)}, "different columns"),
        (CLEAN, {"time_format": "iso"}, "--time-format takes"),
        (CLEAN, {"encoding": "klingon"}, "is not known"),
        (CLEAN, {"step": "1d"}, "needs an --aggregate"),
        (CLEAN, {"aggregate": "sum"}, "needs a --step"),
        (CLEAN, {"step": "0s", "aggregate": "sum"}, "expected a duration"),
    ],
    ids=lambda item: item[:24] if isinstance(item, str) else "",
)
def test_a_bad_file_is_refused_in_one_line(read, content, options, message):
    with pytest.raises(OffbeatError, match=f"data.csv: .*{message}") as refusal:
        read(content, **options)
    assert "\n" not in str(refusal.value)


def test_a_missing_file_and_a_folder(tmp_path):
    with pytest.raises(OffbeatError, match="No such file"):
        read_file(tmp_path / "gone.csv", FileOptions())
    with pytest.raises(OffbeatError, match="Is a directory"):
        read_file(tmp_path, FileOptions())


def test_fractions_of_every_width_in_one_column(read):
    cells = [
        f"2024-01-31T13:00:0{i}{fraction}" for i, fraction in enumerate(["", ".5", ".250", ".000001", ".1234", ""])
    ]
    [series] = read("time,value\n" + "".join(f"{cell}Z,1\n" for cell in cells))
    assert series.times.tolist() == [micros(cell) for cell in cells]


@pytest.mark.parametrize("pattern", ["01/{:02}/{}", "{:02}/01/{}"])
def test_years_of_monthly_dates_need_no_option(read, pattern):
    [series] = read(
        "month,value\n" + "".join(f"{pattern.format(m, y)},1\n" for y in (2023, 2024) for m in range(1, 13))
    )
    assert series.times[1] == micros("2023-02-01")


def test_a_row_in_seconds_among_milliseconds_does_not_land_in_1970(read):
    [series] = read("1700000000,on\n" + "".join(f"17000{i}0000000,off\n" for i in range(1, 6)))
    assert (series.times[0], series.values.tolist()) == (1_700_010_000_000_000, [0] * 5)
    assert series.notes == ("Skipped 1 unreadable time (first: '1700000000' in row 1).",)


def test_a_bad_first_row_is_not_taken_for_a_header(read):
    [series] = read("2024-01-29,oops\n" + CLEAN.partition("\n")[2])
    assert series.notes == ("Skipped 1 unreadable number (first: 'oops' in row 1).",)


def test_one_column_shows_the_decimal_mark_for_another(read):
    orders, revenue = read("date\torders\trevenue\n2024-01-01\t2.700\t1.234,5\n")
    assert (orders.values[0], revenue.values[0]) == (2700, 1234.5)


def test_a_column_that_starts_late_is_not_dropped_in_silence(read, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 20)
    [series] = read(CLEAN.replace("sales", "sales,refunds") + "2024-02-02,1,1\n")
    assert series.notes == ("Did not use the column refunds, which is empty at first; see --value and --by.",)


def test_a_fraction_after_a_comma_and_a_minus_after_a_number(read):
    [series] = read(
        "time;value\n02.01.2024 00:00:01,250;1.234,5-\n02.01.2024 00:00:02,000001;7-\n",
        time_format="%d.%m.%Y %H:%M:%S,%f",
    )
    assert (series.times % 10**7).tolist() == [1_250_000, 2_000_001]
    assert series.values.tolist() == [-1234.5, -7]


def test_metrics_that_look_alike_are_pointed_out(read):
    first, _ = read("time,metric,value\n2024-01-01,cpu,1\n2024-01-02,CPU,2\n")
    assert "Kept 'cpu' and 'CPU' in the column metric as separate series" in first.notes[0]
