"""This machine's processes and a real Dask cluster, against one process."""

import operator
import os
import socket
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

from offbeat.cli.backtest.detector import prepare
from offbeat.cli.batch import TaskError, open_pool, spread
from offbeat.cli.batch.catching_up import helping_to_catch_up
from offbeat.cli.batch.pool import ThisProcess
from offbeat.errors import OffbeatError
from offbeat.store.database import transaction
from offbeat.units import FAR_PAST
from tests.support.command import offbeat

SHOP = '{team="shop"}'


@pytest.fixture(scope="module")
def cluster():
    from distributed import LocalCluster

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).parents[2] / "service"))
        options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": 0}
        with LocalCluster(n_workers=2, threads_per_worker=1, **options) as started:
            yield started.scheduler_address


@pytest.fixture(params=["processes", "cluster"])
def elsewhere(request):
    """As `jobs` and `dask`."""
    return (2, None) if request.param == "processes" else (None, request.getfixturevalue("cluster"))


def flags(jobs, dask):
    return ["--dask", dask] if dask else ["--jobs", jobs]


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_jobs_are_read_only_so_far_ahead_and_answered_in_order():
    read = []
    jobs = (read.append(number) or number for number in range(100))
    for answered, result in enumerate(spread(operator.neg, jobs, ThisProcess(), lambda _: 1_000_000)):
        assert result == -answered
        assert len(read) - answered <= 5
    assert len(read) == 100


@pytest.mark.heavy
def test_a_task_that_raises_or_kills_its_process_fails_alone():
    def outcome(task):
        try:
            return pool.call(task)
        except TaskError as error:
            return str(error)

    tasks = [partial(abs, -1), partial(os._exit, 1), partial(abs, -2), partial(divmod, 1, 0), partial(abs, -3)]
    with closing(open_pool(2, None, prepare)) as pool:
        one, killed, two, raised, three = spread(outcome, tasks, pool, lambda _: 1)
    assert (one, two, three) == (1, 2, 3)
    assert "ended early" in killed
    assert raised.startswith("ZeroDivisionError")


@pytest.mark.heavy
@pytest.mark.parametrize("command", [["backtest"], ["forecast", "--horizon", 6, "--compare", "--models", "naive"]])
def test_files_and_words_equal_those_of_one_process(fleet, elsewhere, command):
    Path("one.csv").write_text("timestamp,value\n2026-01-01,5\n")  # Too short for a forecast.
    alone = offbeat(*command, "one.csv", SHOP, "--out", "out", "--jobs", 1)
    Path("out").rename("alone")
    assert offbeat(*command, "one.csv", SHOP, "--out", "out", *flags(*elsewhere)) == alone
    assert len(contents("out")) >= len(fleet)
    assert contents("out") == contents("alone")


@pytest.mark.heavy
def test_helpers_alone_can_relearn_a_fleet(service, fleet, elsewhere):
    service.sql("UPDATE offbeat.chunks SET ema_base = ema_base + 50, ema_exact = NULL")
    with transaction(service.engine) as tx:
        tx.run("ask_for_replay", ids=[row.id for row in service.sql("SELECT id FROM offbeat.series")], since=FAR_PAST)
    service.worker.tick()
    with helping_to_catch_up(service.engine, service.settings, *elsewhere):
        for _ in range(2000):
            if not service.sql("SELECT pg_sleep(0.1) FROM offbeat.catch_ups WHERE NOT done LIMIT 1"):
                break
    for metric, samples in fleet.items():
        service.assert_equals_backtest(metric, *samples)
    service.stop()
    assert offbeat("relearn", SHOP, *flags(*elsewhere)) == (0, "Relearned 4 series.\n", "")


@pytest.mark.heavy
def test_a_worker_with_other_code_is_refused(cluster, monkeypatch):
    monkeypatch.setattr("offbeat.cli.batch.cluster._code_digest", lambda: "older")
    with pytest.raises(OffbeatError, match="another version of offbeat"):
        open_pool(None, cluster, prepare)


@pytest.mark.heavy
def test_a_scheduler_that_is_not_there_gets_one_line(monkeypatch):
    monkeypatch.setattr("offbeat.cli.batch.cluster._CONNECT_SECONDS", 0.2)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(OffbeatError, match=r"^--dask \S+ cannot connect: [^\n]+$"):
            open_pool(None, f"tcp://127.0.0.1:{unheard.getsockname()[1]}", prepare)
