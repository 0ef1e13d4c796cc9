"""A sender on a clock that the test moves, fed with incidents that the test writes."""

import json

from offbeat.store.database import transaction
from offbeat.store.incidents import announce
from offbeat.units import SECOND
from offbeat.worker.alerts.sender import Sender

OPEN = """
INSERT INTO offbeat.incident_records (
    series_id, origin, kind, started_at, last_anomaly_at, summary, value, expected, lower, upper, peak_score)
VALUES (%s, %s, %s, offbeat.moment(%s), offbeat.moment(%s), %s, %s, 1, 0, 2, %s) RETURNING id
"""
CREATE = """
INSERT INTO offbeat.series (metric, labels, created_at, shard, digest)
SELECT metric, labels, now(), 0, digest FROM offbeat.split_key(%s)
ON CONFLICT (digest) DO UPDATE SET shard = 0 RETURNING id
"""
CLOSE = """
UPDATE offbeat.incident_records SET ended_at = offbeat.moment(%s), closed_at = offbeat.moment(%s), ending = %s
WHERE id = ANY(%s)
"""


class Desk:
    def __init__(self, service):
        self.service = service
        self.settings = service.settings
        with transaction(service.engine) as tx:
            self.now = tx.now
        self.sender = Sender(service.engine, lambda _: self.now)

    def configure(self, toml):
        self.service.variables.pop("OFFBEAT_NOTIFY", None)
        self.service.configure(toml)
        self.settings = self.service.settings

    def route(self, url, options="", rules=""):
        self.configure(f"[[notify]]\nurl = '{url}'\n{options}\n[[rule]]\n{rules}")

    def series(self, metric, labels):
        return self.service.sql(CREATE, f"{json.dumps(labels)}\x01{metric}")[0].id

    def open(self, metric="load", labels=None, *, value=9, origin="detector", kind="spike", summary=None, ago=0):
        summary = summary or " ".join([metric, *(labels or {}).values(), f"rose to {value}"])
        series_id, start = self.series(metric, labels or {}), self.now - ago
        [(incident_id,)] = self.service.sql(OPEN, series_id, origin, kind, start, start, summary, value, value)
        self._announce([incident_id], "firing")
        return incident_id

    def go_on(self, incident_id):
        query = "UPDATE offbeat.incident_records SET last_anomaly_at = offbeat.moment(%s) WHERE id = %s"
        self.service.sql(query, self.now, incident_id)

    def close(self, *ids, ending="recovered"):
        self.service.sql(CLOSE, self.now, self.now, ending, list(ids))
        self._announce(ids, "resolved")

    def after(self, micros=SECOND):
        """Let time pass, and run one round."""
        self.now += micros
        self.sender.start_round(self.settings, {})
        self.sender.finish_round()

    def _announce(self, ids, status):
        with transaction(self.service.engine) as tx:
            announce(tx, [(incident_id, status) for incident_id in ids])


def titles(receiver):
    return [body["commonAnnotations"]["summary"] for body in receiver.accepted]
