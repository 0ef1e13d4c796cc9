"""
Time the way from an INSERT to a webhook, with `offbeat up` on the embedded database.

    python -m benchmarks.alert_latency [--spikes N] [--storm SERIES]

Each spike is one sample above a rule's maximum, on a series of its own. The storm is one such sample on each of many
known series, in one INSERT. The clock runs from before the INSERT until the receiver has the first message.
"""

import argparse
import random
import statistics
import tempfile
import time
from pathlib import Path

import psycopg

from offbeat.store.embedded import embedded_postgres
from tests.support.receiver import Receiver
from tests.support.service import running

INSERT = """
INSERT INTO offbeat.inbox (metric, labels, value)
SELECT %(metric)s, jsonb_build_object('host', %(metric)s || n, 'region', %(metric)s), %(value)s
FROM generate_series(1, %(series)s) n
"""


def seconds_to_tell(database: psycopg.Connection, receiver: Receiver, metric: str, series: int) -> float:
    database.execute(INSERT, {"metric": metric, "series": series, "value": 1})
    while database.execute("SELECT FROM offbeat.inbox LIMIT 1").fetchall():
        time.sleep(0.1)
    time.sleep(random.random())  # Or each spike would come at the same point between two ticks.
    started = time.perf_counter()
    database.execute(INSERT, {"metric": metric, "series": series, "value": 9})
    while receiver.arrivals.get(timeout=120)["commonLabels"]["metric"] != metric:
        pass
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--spikes", type=int, default=20)
    parser.add_argument("--storm", type=int, default=500)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, embedded_postgres(Path(folder), None) as url, Receiver() as receiver:
        config = Path(folder, "offbeat.toml")
        config.write_text(f"notify = [{{url = '{receiver.url}', budget = false}}]\nrule = [{{max = 5}}]")
        with (
            running("up", OFFBEAT_DATABASE_URL=url, OFFBEAT_CONFIG=str(config)),
            psycopg.connect(url, autocommit=True) as database,
        ):
            spikes = [seconds_to_tell(database, receiver, f"spike{n}", 1) for n in range(arguments.spikes)]
            storm = seconds_to_tell(database, receiver, "storm", arguments.storm)
    print(f"one spike: median {statistics.median(spikes):.2f} s, worst {max(spikes):.2f} s of {len(spikes)}")
    print(f"storm: {storm:.2f} s to say: {receiver.accepted[-1]['commonAnnotations']['summary']}")


if __name__ == "__main__":
    main()
