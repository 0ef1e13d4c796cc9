from offbeat.store.database import transaction
from offbeat.store.feedback import give_verdict
from offbeat.worker.signals.ranks import rank_new_incidents


def add_incident(service, host, peak):
    query = """
        INSERT INTO offbeat.incident_records (
            series_id, kind, started_at, last_anomaly_at, summary, value, expected, lower, upper, peak_score)
        SELECT id, 'spike', clock_timestamp(), clock_timestamp(), '', %s, 0, -1, 1, %s
        FROM offbeat.series WHERE labels ->> 'host' = %s RETURNING id"""
    return service.sql(query, peak, peak, host)[0].id


def test_verdicts_on_one_series_rank_the_incidents_of_its_metric(service):
    for host in "ab":
        service.insert("load", 0, 1.0, {"host": host})
    service.score()
    small, huge = add_incident(service, "b", 1.3), add_incident(service, "b", 900)
    ranks = []
    for number in range(5):
        for verdict, peak in (("normal", 1.1 + number / 10), ("real", 5 + number)):
            with transaction(service.engine) as tx:
                give_verdict(tx, add_incident(service, "a", peak), verdict)
        rank_new_incidents(service.worker)
        ranks.append(dict(service.sql("SELECT id, rank FROM offbeat.incidents")))
    assert ranks[3][huge] is None
    assert ranks[4][small] < 0.5 < ranks[4][huge]
