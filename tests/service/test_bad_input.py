"""One bad row or series never stops the rest."""

import numpy as np
import psycopg
import pytest

from offbeat.detect import learn
from offbeat.worker import turns
from tests.support.series import daily

BAD_ROWS = {
    "('m', '{}', now(), 'NaN')": "value is not finite",
    "('m', '{}', now(), '-Infinity')": "value is not finite",
    "('m', '{}', now(), NULL)": "value is missing",
    "('m', '{}', NULL, 1)": "time is missing",
    "('m', '{}', now() + interval '14 years', 1)": "time is over 10 minutes in the future",
    "('m', '{}', 'infinity', 1)": "time is outside years 1 to 9999",
    "('m', '{}', '0044-03-15 BC', 1)": "time is outside years 1 to 9999",
    "('m', '[1]', now(), 1)": "labels are not an object",
    "('m', 'null', now(), 1)": "labels are not an object",
    "(NULL, '{}', now(), 1)": "metric is missing",
    "('', '{}', now(), 1)": "metric is missing",
    "(repeat('x', 5000), '{}', now(), 1)": "metric and labels are over 4096 bytes",
}


def test_bad_rows_are_rejected_with_a_reason_and_the_rest_is_scored(service):
    rows = ", ".join([*BAD_ROWS, "('good', NULL, now(), 40)"])
    service.sql(f"INSERT INTO offbeat.inbox (metric, labels, time, value) VALUES {rows}")
    service.score()
    assert sorted(row.reason for row in service.sql("SELECT reason FROM offbeat.rejected")) == sorted(BAD_ROWS.values())
    assert service.sql("SELECT metric, labels, status FROM offbeat.series") == [("good", {}, "learning")]
    assert service.points("good").value.tolist() == [40]


def test_any_name_is_kept_as_written(service):
    noise = np.random.default_rng(0).bytes(1900).hex()
    names = [
        ("a\x01b", {"\x01": "\\x00"}),
        ("'); DROP TABLE offbeat.series; -- %s {shard}", {"größe": "日本 🎉"}),
        ("swapped", {"a": "1", "b": "2"}),
        ("swapped", {"a": "2", "b": "1"}),
        ("typed", {"n": 1, "none": None, "deep": {"list": [1]}}),
        (noise, {}),
        ("long label", {"a": noise}),
    ]
    for _ in range(2):
        for number, (metric, labels) in enumerate(names):
            service.insert(metric, 0, number, labels)
        service.score()
        service.stop()
    query = "SELECT metric, labels FROM offbeat.series s, offbeat.points(id, '-infinity', 'infinity') ORDER BY value"
    assert service.sql(query) == names


def test_a_failed_fit_is_a_status_and_the_others_go_on(service, monkeypatch):
    times, values = daily(3)
    working = learn._fill

    def failing_on_negatives(profile, slots, *rest):
        if slots["value"].max() < 0:
            raise np.linalg.LinAlgError("singular matrix")
        return working(profile, slots, *rest)

    monkeypatch.setattr(learn, "_fill", failing_on_negatives)
    service.insert("good", times, values)
    service.insert("bad", times, -values)
    service.work()
    bad, good = service.sql("SELECT status, status_detail FROM offbeat.series ORDER BY metric")
    assert bad.status == "fit failed"
    assert "singular matrix" in bad.status_detail
    assert good == ("watching", None)
    assert len(service.points("bad")) == len(times)


def time_out():
    raise psycopg.errors.QueryCanceled("statement timeout")


def test_a_failed_catch_up_keeps_its_samples_and_is_tried_again(service, monkeypatch):
    times, values = daily(1)
    service.load_history("bad", times, values)
    service.load_history("good", times, values)
    working = turns.take_turn
    with monkeypatch.context() as patch:
        patch.setattr(turns, "take_turn", lambda *given: working(*given) if given[-1] != 1 else time_out())
        service.score()
    assert service.sql("SELECT status FROM offbeat.series ORDER BY id") == [("catch-up failed",), ("watching",)]
    service.sql("UPDATE offbeat.catch_ups SET next_turn_at = now()")
    service.score()
    service.assert_equals_backtest("bad", times, values)
    assert service.sql("SELECT DISTINCT status FROM offbeat.series") == [("watching",)]


@pytest.mark.parametrize("seed", range(3))
def test_any_finite_sample_reads_back_bit_for_bit(service, seed):
    rng = np.random.default_rng(seed)
    days = np.array([-719_162, -1, 0, 1, 20_000]) * 86_400_000_000
    times = np.unique(rng.choice(days, 600) + rng.integers(0, 86_400_000_000, 600))
    values = rng.choice([-1, 1], len(times)) * 10 ** rng.uniform(-320, 308, len(times))
    values[:4] = [5e-324, -0.0, 1.7976931348623157e308, -1.7976931348623157e308]
    service.load_history("wild", times, values)
    service.score()
    query = "SELECT offbeat.micros(time) AS micros, * FROM offbeat.points(1, '-infinity', 'infinity')"
    service.sql("SET timezone = 'UTC'")
    stored = service.sql(query)
    assert [row.micros for row in stored] == times.tolist()
    assert np.array([row.value for row in stored]).tobytes() == values.tobytes()


def test_labels_too_long_to_be_made_text_stop_no_other_row(service):
    service.sql(
        "INSERT INTO offbeat.inbox (metric, labels, value)"
        " SELECT 'vast', jsonb_object_agg(n, 1e131071), 1 FROM generate_series(1, 9000) n"
        " UNION ALL SELECT 'nested', jsonb_build_object('a', jsonb_agg(1e131071)), 1 FROM generate_series(1, 9000)"
        " UNION ALL SELECT 'fine', jsonb_object_agg(n, n), 1 FROM generate_series(1, 40) n"
    )
    service.score()
    assert service.sql("SELECT metric FROM offbeat.series") == [("fine",)]
    assert service.sql("SELECT count(*) FROM offbeat.rejected WHERE reason LIKE 'metric and labels are over %'") == [
        (2,)
    ]
