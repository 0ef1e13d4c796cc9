"""`offbeat delete`, beside a worker and a server that remember the series."""

import io

import numpy as np
import pytest

from offbeat.ingest.batch import Batch
from offbeat.store.database import transaction
from offbeat.store.directory import Directory
from offbeat.store.inbox import submit
from offbeat.units import DAY, HOUR, MINUTE, to_datetime
from offbeat.worker.erasing import ranges, whole_series
from tests.support.series import END, TODAY, daily


def iso(time):
    return to_datetime(time).isoformat()


def metrics(service):
    return [row.metric for row in service.sql("SELECT metric FROM offbeat.series ORDER BY id")]


def tables_that_mention(service, series_id):
    columns = service.sql(
        "SELECT table_name, column_name FROM information_schema.columns"
        " WHERE table_schema = 'offbeat' AND column_name IN ('series_id', 'member_id', 'derived_from')"
    )
    return [t for t, column in columns if service.sql(f"SELECT FROM offbeat.{t} WHERE {column} = %s", series_id)]


@pytest.fixture
def load(service):
    """With an incident, and a last sample that the worker has scored in memory. `other` is its neighbour."""
    times, values = daily(5, step=30 * MINUTE)
    values[170] += 150
    for metric in ("load", "other"):
        service.load_history(metric, times[:-1], values[:-1])
    service.score()
    for metric in ("load", "other"):
        service.insert(metric, times[-1], values[-1])
    service.score()
    return times, values


@pytest.mark.parametrize(("answer", "left"), [("y\n", ["other"]), ("\n", ["load", "other"])])
@pytest.mark.heavy
def test_it_says_what_would_go_and_asks(service, load, delete, monkeypatch, answer, left):
    status, out, errors = delete("load")
    assert (status, out) == (1, "This deletes 1 series, with 240 samples and 1 incident:\n  load\n")
    assert "it takes --yes" in errors
    monkeypatch.setattr("sys.stdin", terminal := io.StringIO(answer))
    terminal.isatty = lambda: True
    delete("load")
    assert metrics(service) == left


def test_a_series_goes_with_all_that_refers_to_it_and_comes_back_new(service, load, delete):
    times, values = load
    server = Directory(service.settings)

    def push(time, value):
        with transaction(service.engine) as tx:
            submit(tx, server, Batch.of_series("load", {}, np.array([time]), np.array([value])), is_history=False)

    push(END, 1.0)
    service.insert("load", [END + 1, END + 2], [2, np.nan])
    assert "with 242 samples" in delete("load", "--yes").out
    assert service.sql("SELECT FROM offbeat.rejected") == []
    assert set(tables_that_mention(service, 1)) <= {"replay_requests"}

    push(END + 3, 3.0)
    service.insert("load", END + 4, 4)
    service.work()
    service.stop()
    assert tables_that_mention(service, 1) == []
    service.assert_equals_backtest("load", np.array([END + 3, END + 4]), np.array([3.0, 4.0]))
    service.assert_equals_backtest("other", times, values)


def test_an_alert_that_is_firing_resolves_before_its_series_goes(service, receiver, delete, erase):
    service.configure("[[rule]]\nmax = 10")
    service.insert("load", END + np.arange(3) * MINUTE, [1, 1, 50], live=True)
    service.work()
    assert "once their alerts resolve" in delete("load", "--yes").out
    assert len(service.points("load")) == 0
    service.work()
    erase()
    assert [body["status"] for body in receiver.accepted] == ["firing", "resolved"]
    assert metrics(service) == []


@pytest.mark.heavy
def test_the_worker_finishes_a_deletion_that_was_interrupted(service, load, delete, erase, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(whole_series, "_clear_the_past", interrupt)
        assert delete("load", "--yes").status == 130
    service.sql("UPDATE offbeat.deletions SET resume_at = now()")
    erase()
    service.score()
    assert (metrics(service), tables_that_mention(service, 1)) == (["other"], [])


@pytest.mark.parametrize(("first", "last"), [(20, 175), (160, 239)])
def test_what_is_left_of_a_series_scores_as_if_the_range_had_never_come(
    service, load, delete, monkeypatch, first, last
):
    monkeypatch.setattr(ranges, "DAYS_A_STEP", 2)
    times, values = load
    status, out, _ = delete("load", "--since", iso(times[first]), "--until", iso(times[last]), "--yes")
    assert (status, out.split()[2]) == (0, str(last + 1 - first))
    assert service.sql("SELECT last_time IS NOT NULL FROM offbeat.recent_span(1)") == [(True,)]
    service.assert_equals_backtest("load", *(np.delete(column, range(first, last + 1)) for column in load))
    service.assert_equals_backtest("other", times, values)
    assert service.sql("SELECT FROM offbeat.rejected") == []


@pytest.mark.heavy
def test_a_range_takes_the_samples_that_wait_in_the_inbox(service, delete):
    times, values = daily(1, step=HOUR)
    service.load_history("load", times, values)
    assert "deletes 4 samples" in delete("load", "--since", iso(times[-4]), "--yes").out
    service.assert_equals_backtest("load", times[:-4], values[:-4])


@pytest.mark.heavy
def test_derived_series_go_with_the_last_of_their_sources(service, delete):
    service.configure('[[rule]]\nmatch = "hits"\ncounter = true\nwithout = ["pod"]\nstep = "6h"')
    times = np.arange(TODAY - 2 * DAY, TODAY - DAY, HOUR)
    for pod in "ab":
        service.load_history("hits", times, np.arange(24) * 3600.0, {"pod": pod})
    service.score()
    assert service.points("hits:rate:sum_6h").value.tolist() == [2] * 4

    delete('hits{pod="a"}', "--since", iso(times[12]), "--yes")
    assert service.points("hits:rate:sum_6h").value.tolist() == [2, 2, 1, 1]
    assert "2 series (1 derived" in delete('hits{pod="a"}', "--yes").out
    assert metrics(service) == ["hits", "hits:rate", "hits:rate:sum_6h"]
    assert "3 series (2 derived" in delete("hits", "--yes").out
    assert metrics(service) == []


@pytest.mark.heavy
def test_a_derived_series_alone_starts_again_with_the_next_samples(service, delete):
    service.configure("[[rule]]\ncounter = true")
    service.insert("hits", END + np.arange(3) * MINUTE, [0, 60, 120])
    service.score()
    delete("hits:rate", "--yes")
    service.insert("hits", END + 3 * MINUTE, 240)
    service.score()
    assert service.points("hits:rate").value.tolist() == [2]


@pytest.mark.heavy
def test_events_that_share_a_time_all_go_though_it_takes_steps(service, delete, monkeypatch):
    monkeypatch.setattr(ranges, "EVENTS_A_STEP", 2)
    service.configure('[[rule]]\naggregate = "count"\nstep = "1d"')
    service.load_history("orders", TODAY - 3 * DAY + np.array([0, 1, 1, 1, 1, 1, 2, 3]), np.ones(8))
    service.score()
    delete("orders", "--since", iso(TODAY - 3 * DAY + 1), "--until", iso(TODAY - 3 * DAY + 2), "--yes")
    assert service.points("orders:count_1d").value[0] == 2


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["lode"], "no stored series matches lode"),
        ([""], "is not a selector"),
        (["load", "--since", ""], "expected a time"),
        (["load", "--since", "1d", "--until", "2d"], "--since is after --until"),
    ],
)
@pytest.mark.heavy
def test_a_slip_deletes_nothing(service, delete, words, cause):
    service.insert("load", END, 1)
    status, _, errors = delete(*words, "--yes")
    assert (status, cause in errors, len(errors.splitlines())) == (1, True, 1)
    service.score()
    assert len(service.points("load")) == 1
