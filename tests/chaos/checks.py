"""What must hold afterwards. Each check returns what it found wrong."""

import json
import re
from collections import Counter, defaultdict
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
import pandas as pd
import psycopg

from offbeat.alerts.timing import FLAP_WINDOW

_RESULTS = ["expected", "lower", "upper", "score", "cma", "ema", "trend", "seasonal"]


class Stored(NamedTuple):
    points: pd.DataFrame
    incidents: list  # Of (host, started_at, ended_at, closed_at, kind).
    rejected: list


def read_stored(url):
    with psycopg.connect(url, autocommit=True) as connection:
        points = connection.execute(
            f"SELECT labels ->> 'host' AS host, offbeat.micros(time) AS time, value, anomaly, {', '.join(_RESULTS)}"
            " FROM offbeat.series s, offbeat.points(s.id, '-infinity', 'infinity') ORDER BY 1, 2"
        )
        incidents = connection.execute(
            "SELECT labels ->> 'host', started_at, i.ended_at, closed_at, kind"
            " FROM offbeat.incident_records i JOIN offbeat.series s ON s.id = series_id AND NOT withdrawn ORDER BY 1, 2"
        )
        rejected = connection.execute("SELECT labels, time, reason FROM offbeat.rejected").fetchall()
        table = pd.DataFrame(points.fetchall(), columns=[column.name for column in points.description])
        return Stored(table, incidents.fetchall(), rejected)


def _some(what, found):
    found = list(found)
    return [f"{len(found)} {what}, such as {found[0]}"] if found else []


def check_samples(acknowledged, stored):
    found = Counter(stored.points[["host", "time", "value"]].itertuples(index=False, name=None))
    return [
        *_some("acknowledged samples are lost", set(acknowledged) - found.keys()),
        *_some("samples were never sent", found.keys() - set(acknowledged)),
        *_some("samples are stored twice", (sample for sample, count in found.items() if count > 1)),
        *_some("samples were rejected", stored.rejected),
    ]


def check_scores(stored, undisturbed):
    """Either side may have been rounded by compaction, to 0.1% of the band and to 0.001 of a score."""
    both = stored.points.merge(undisturbed.points, on=["host", "time"], suffixes=("", "_wanted"))
    width = np.nan_to_num((both.upper_wanted - both.lower_wanted).to_numpy(float))
    problems = []
    for name in [*_RESULTS, "anomaly"]:
        found, wanted = both[name].to_numpy(float), both[f"{name}_wanted"].to_numpy(float)
        rounding = 0.001 * (1 if name in ("score", "anomaly") else width)
        differs = (abs(found - wanted) > rounding) | (np.isnan(found) != np.isnan(wanted))
        problems += _some(f"points have another {name}", both[["host", "time"]][differs].to_numpy().tolist())
    surplus, missing = (
        Counter(a.incidents) - Counter(b.incidents) for a, b in [(stored, undisturbed), (undisturbed, stored)]
    )
    return problems + _some("incidents are too many", surplus) + _some("incidents are missing", missing)


def _untold(incidents, told):
    """One that closely follows another of its series is flapping, and is told as part of that one's alert."""
    closed = {}
    for host, started_at, _, closed_at, kind in incidents:
        is_flapping = closed.get(host) and started_at - closed[host] <= timedelta(microseconds=FLAP_WINDOW)
        if not (told.get((host, started_at)) or is_flapping):
            yield host, started_at, kind
        closed[host] = closed_at


def check_messages(attempts, incidents):
    """A message may come again, under its id and in the same words. The last word on an alert must be its end."""
    bodies, statuses, last_words, told = {}, defaultdict(str), {}, defaultdict(set)
    for headers, body in attempts:
        versions = bodies.setdefault(headers["Idempotency-Key"], set())
        for alert in body["alerts"]:
            last_words[alert["fingerprint"]] = alert["status"]
            if not versions:
                statuses[alert["fingerprint"]] += alert["status"][0]
                told[alert["labels"]["host"], datetime.fromisoformat(alert["startsAt"])].add(alert["fingerprint"])
        versions.add(json.dumps(body))
    contents = Counter(version for versions in bodies.values() for version in versions)
    return [
        *_some("incidents were never told", _untold(incidents, told)),
        *_some("incidents were told as two alerts", (incident for incident, alerts in told.items() if len(alerts) > 1)),
        *_some("alerts are out of order", (item for item in statuses.items() if not re.fullmatch("f+r*", item[1]))),
        *_some("alerts are left firing", (alert for alert, status in last_words.items() if status == "firing")),
        *_some("messages changed between tries", (key for key, versions in bodies.items() if len(versions) > 1)),
        *_some("messages came under two ids", (text[:80] for text, count in contents.items() if count > 1)),
    ]


def check_service(own_exits, logs):
    return [
        *own_exits,
        *_some("tracebacks are in the logs", re.findall(r"(.*)\n *Traceback \(most recent", logs)),
    ]
