"""Clean files, in every format and shape."""

import gzip
import io
import json
import sys
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from offbeat.errors import OffbeatError
from offbeat.ingest.files import FileOptions, Tally, delimited, read_file, stream_file
from offbeat.units import DAY, SECOND, to_micros

START = to_micros(datetime(2024, 1, 30, tzinfo=UTC))
TIMES = [START, START + DAY, START + 2 * DAY]
VALUES = [0.1 + 0.2, 1234.5, -7.0]
DAYS = ["2024-01-30", "2024-01-31", "2024-02-01"]
CSV = "timestamp,value\n" + "".join(f"{day},{value!r}\n" for day, value in zip(DAYS, VALUES, strict=True))
OBJECTS = [{"Time": day, "value": value} for day, value in zip(DAYS, VALUES, strict=True)]


def summary(series):
    return [(one.metric, one.labels, one.values.tolist()) for one in series]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("load.csv", CSV.encode()),
        ("load.TSV", CSV.replace(",", "\t").encode()),
        ("load.csv.gz", gzip.compress(CSV.encode())),
        ("load.jsonl", "\n".join(map(json.dumps, OBJECTS)).encode()),
        ("load.jsonl.gz", gzip.compress("\n\n".join(map(json.dumps, OBJECTS)).encode())),
        ("load.json", json.dumps(OBJECTS, indent=2).encode()),
    ],
    ids=lambda item: item if isinstance(item, str) else "",
)
def test_text_formats_give_the_same_series(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    [series] = read_file(tmp_path / name, FileOptions())
    assert (series.name, series.metric, series.labels, series.notes) == ("load", "load", {}, ())
    assert (series.times.tolist(), series.values.tolist()) == (TIMES, VALUES)


@pytest.mark.parametrize("dtype", [pl.Datetime("ns", "Asia/Tokyo"), pl.Datetime("ms"), pl.Date])
def test_parquet_keeps_its_types(tmp_path, dtype):
    times = pl.Series(TIMES).cast(pl.Datetime("us")).cast(dtype)
    pl.DataFrame({"At": times, "cpu": VALUES, "labels": [{"host": "a"}] * 3}).write_parquet(tmp_path / "x[1].parquet")
    [series] = read_file(tmp_path / "x[1].parquet", FileOptions())
    assert (series.times.tolist(), series.values.tolist(), series.labels) == (TIMES, VALUES, {"host": "a"})


def test_a_workbook_with_a_title_a_total_and_a_second_sheet(tmp_path):
    path = tmp_path / "sales.xlsx"
    with xlsxwriter.Workbook(path, {"default_date_format": "dd.mm.yyyy"}) as book:
        rows = [["Sales"], [], ["Day", "Revenue"], [datetime.fromisoformat(DAYS[0]), 1.234], [DAYS[1], 7], ["Total", 8]]
        book.add_worksheet("Cover").write_row(0, 0, ["Prepared in", 2024])
        for sheet, content in ((book.add_worksheet("Now"), rows), (book.add_worksheet("Old"), [*rows[2:4]])):
            for number, row in enumerate(content):
                sheet.write_row(number, 1, row)
    [series] = read_file(path, FileOptions())
    assert (series.times.tolist(), series.values.tolist()) == (TIMES[:2], [1.234, 7])
    assert series.notes == (
        "Read only the sheet 'Now'; --sheet picks another.",
        "Skipped 1 row above the header.",
        "Skipped 1 row without a time (first: row 6).",
    )
    assert read_file(path, FileOptions(sheet="old"))[0].values.tolist() == [1.234]


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CSV.encode()))))
    assert summary(read_file("-", FileOptions())) == [("stdin", {}, VALUES)]


def test_floats_come_back_bit_for_bit(read):
    values = np.random.default_rng(0).integers(0, 0x7FF << 52, 5000).view(np.float64)
    [series] = read(
        "timestamp,value\n" + "".join(f"{1_700_000_000 + i},{v!r}\n" for i, v in enumerate(values.tolist()))
    )
    assert series.values.tobytes() == values.tobytes()


def test_a_wide_file_has_a_metric_a_column(read):
    text = "Date,CPU %,Free Memory\n2024-01-01,1,10\n2024-01-02,,20\n"
    assert summary(read(text)) == [("cpu", {}, [1]), ("free_memory", {}, [10, 20])]
    assert [one.name for one in read(text)] == ["data.cpu", "data.free_memory"]
    assert summary(read(text, value=("free memory",))) == [("data", {}, [10, 20])]
    assert summary(read(text, metric="box"))[0] == ("box", {"series": "cpu"}, [1])


def test_a_long_file_has_a_series_a_label(read):
    text = "time,host,value,note\n" + "".join(f"{day},{host},1,x\n" for day in DAYS for host in ("../a", "10.0.0.1"))
    first, second = read(text)
    assert (first.labels, second.labels) == ({"host": "../a"}, {"host": "10.0.0.1"})
    assert (first.name, second.name) == ("data.host=_a", "data.host=10_0_0_1")
    assert first.notes == ("Did not use the column note; see --value and --by.",)


def test_numbered_shops_are_labels_when_rows_clash_without_them(read):
    text = "date,shop,item,sales\n" + "".join(f"{d},{s},{i},{s * i}\n" for d in DAYS for s in (1, 2) for i in (3, 4))
    assert summary(read(text))[-1] == ("data", {"shop": "2", "item": "4"}, [8, 8, 8])


def test_an_export_has_metrics_and_labels_in_cells(read):
    text = 'metric,labels,time,value\ncpu,"{""Host"": ""a""}",2024-01-30T00:00:00Z,1\nmem,{},2024-01-30T00:00:00Z,2\n'
    assert summary(read(text)) == [("cpu", {"Host": "a"}, [1]), ("mem", {}, [2])]


def test_the_label_column_marks_rows_and_follows_them_when_sorted(read):
    [series] = read("timestamp,cpu,label\n1700000060,2,1\n1700000000,1,0\n1700000120,3,\n")
    assert (series.values.tolist(), series.marks.tolist()) == ([1, 2, 3], [0, 1, 0])


def test_the_last_row_of_a_repeated_time_wins_and_is_reported(read):
    [series] = read("time,value\n2024-01-31,1\n2024-01-30,2\n2024-01-31,3\n")
    assert series.values.tolist() == [2, 3]
    assert series.notes[0].startswith("Replaced 1 row by a later one with the same time (first: 2024-01-31 00:00:00")


def test_a_stream_keeps_nan_and_infinity_and_a_series_does_not(tmp_path):
    path = tmp_path / "x.jsonl"
    cells = [1.5, float("nan"), None, float("inf")]
    path.write_text("\n".join(json.dumps({"ts": 1_700_000_000 + i, "value": cell}) for i, cell in enumerate(cells)))
    tally = Tally()
    [piece] = stream_file(path, FileOptions(), tally)
    np.testing.assert_array_equal(piece.values, [1.5, np.nan, np.inf])
    assert (tally.notes(), tally.share_read) == (["Skipped 1 empty cell (first: row 3)."], 1)
    [series] = read_file(path, FileOptions())
    assert (series.values.tolist(), series.notes[1]) == ([1.5], "Skipped 2 NaN or infinite values.")


def test_a_stream_comes_in_bounded_pieces_even_when_a_cell_spans_lines(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 500)
    path = tmp_path / "x.csv"
    path.write_text("time,host,value\n" + "".join(f'{1_700_000_000 + i},"a\nb",{i}\n' for i in range(300)))
    pieces = list(stream_file(path, FileOptions()))
    assert max(len(piece.times) for piece in pieces) < 30
    assert np.concatenate([piece.values for piece in pieces]).tolist() == list(range(300))
    assert {piece.labels["host"] for piece in pieces} == {"a\nb"}


@pytest.mark.parametrize(
    ("text", "index"),
    [
        ("year,value\n1990,5\n1991,6\n", [1990, 1991]),
        (",sales\n0,5\n1,6\n", [0, 1]),
        ("value\n5\n6\n", [0, 1]),
        ("5\n6\n", [0, 1]),
    ],
)
def test_a_plain_index_is_written_back_as_it_came(read, tmp_path, text, index):
    [series] = read(text)
    assert series.integer_index
    assert (series.values.tolist(), series.times.tolist()) == ([5, 6], [i * SECOND for i in index])
    assert series.written_times(series.times).to_list() == index
    with pytest.raises(OffbeatError, match="counted, not dated"):
        list(stream_file(tmp_path / "data.csv", FileOptions()))


def test_labels_that_differ_only_in_case_stay_apart_with_a_note(read):
    series = read("time,host,value\n" + "".join(f"{day},{host},1\n" for day in DAYS for host in ("web", "WEB")))
    assert [one.name for one in series] == ["data.host=web", "data.host=WEB.2"]
    assert series[0].notes == ("Kept 'web' and 'WEB' in the column host as separate series.",)


@pytest.mark.parametrize("shops", [["north"], ["north", "south"]])
def test_a_weekday_and_a_weather_column_do_not_cut_a_series_up(read, shops):
    days = pl.date_range(datetime(2024, 1, 1, tzinfo=UTC), datetime(2024, 3, 1, tzinfo=UTC), eager=True)
    rows = [f"{day},{day:%a},{shop},{'wet' if day.day % 3 else 'dry'},{day.day}.5\n" for day in days for shop in shops]
    series = read("date,weekday,shop,weather,sales\n" + "".join(rows))
    assert [(one.labels, len(one.times)) for one in series] == [({"shop": shop}, len(days)) for shop in shops]
    assert series[0].notes == ("Did not use the columns weekday, weather; see --value and --by.",)


def test_senders_whose_times_never_clash_are_still_told_apart(read):
    offsets = {"press": 3, "lathe": 11}
    rows = [
        f"{1_700_000_000 + 60 * i + late},{kind},{kind[0]}1,1\n" for i in range(20) for kind, late in offsets.items()
    ]
    series = read("time,machine,hall,value\n" + "".join(rows))
    assert [one.labels for one in series] == [{"machine": kind, "hall": f"{kind[0]}1"} for kind in offsets]
