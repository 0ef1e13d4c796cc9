"""/metrics, /healthz, /readyz, the heartbeat URL and `status`."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import psycopg
from prometheus_client.parser import text_string_to_metric_families


def gauges(api):
    families = text_string_to_metric_families(api.get("/metrics").text)
    return {(s.name.removeprefix("offbeat_"), *s.labels.values()): s.value for f in families for s in f.samples}


def test_metrics_show_lag_backlog_tick_time_and_failures(service, receiver, api):
    service.configure("[[rule]]\nmax = 5")
    service.sql("INSERT INTO offbeat.inbox (metric, value, received_at) VALUES ('m', 9, now() - interval '1 min')")
    before = gauges(api)
    assert (before["backlog_samples",], before["healthy",], before["lag_seconds",] >= 60) == (1, 0, True)

    receiver.status = 503
    service.work()
    service.worker.beat()
    after = gauges(api)
    assert (after["backlog_samples",], after["healthy",], after["open_incidents",]) == (0, 1, 1)
    assert (after["undelivered_messages", "notify-1"], after["delivery_failures", "notify-1"]) == (1, 1)
    assert [value > 0 for key, value in after.items() if key[0] == "tick_seconds"] == [True]


def test_readiness_follows_the_database_and_health_the_worker(service, api, superuser_url):
    def codes():
        service.engine.dispose()
        return api.get("/healthz").status_code, api.get("/readyz").status_code

    service.new_worker("resident")
    assert codes() == (200, 200)
    service.crash()
    assert codes() == (503, 200)
    with psycopg.connect(superuser_url, autocommit=True) as admin:
        admin.execute(f"ALTER DATABASE {service.connection.info.dbname} SET default_transaction_read_only = on")
        assert codes() == (503, 503)
        admin.execute(f"ALTER DATABASE {service.connection.info.dbname} ALLOW_CONNECTIONS false")
    assert (codes(), gauges(api)) == ((503, 503), {("database_up",): 0})


def test_the_heartbeat_stops_when_an_anomaly_would_reach_nobody(service, receiver, caplog):
    calls = []

    class Switch(BaseHTTPRequestHandler):
        def do_GET(self):
            calls.append(self.path)
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Switch) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        service.configure(f"heartbeat_url = 'http://127.0.0.1:{server.server_port}/s3cr3t'\n[[rule]]\nmax = 5")
        receiver.status = 503
        service.sql("INSERT INTO offbeat.inbox (metric, value) VALUES ('m', 9)")
        service.work()
        service.sql("UPDATE offbeat.deliveries SET created_at = now() - interval '1 hour'")
        service.work()
        server.shutdown()
    assert calls == ["/s3cr3t"]
    assert "notify-1 takes no messages" in caplog.text


def test_status_shows_a_failing_source(service, command, api):
    service.score()
    service.sql("INSERT INTO offbeat.sources (name, error, created_at) VALUES ('shop', 'timed out', now())")
    code, said = command("status")
    assert (code, gauges(api)["source_up", "shop"]) == (1, 0)
    assert "shop: failing, never read" in said
    assert "unhealthy: source shop is failing: timed out" in said
