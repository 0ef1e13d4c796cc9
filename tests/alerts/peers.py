"""Receivers on loopback that hold a sender to what Slack and PagerDuty document."""

import json
import re
import time
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.receiver import Receiver


class Peer:
    """`answer` gives the status and body for a request. `troubles` are (status, headers) to give first."""

    def __init__(self):
        self.troubles, self.refusals, self.taken = [], [], []
        peer = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                raw = self.rfile.read(int(self.headers["Content-Length"]))
                status, headers = peer.troubles.pop(0) if peer.troubles else (None, {})
                status, text = (status, "") if status else peer.judge(self.path, self.headers, raw)
                self.send_response(status)
                for header in headers.items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(text.encode())

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.host = f"127.0.0.1:{self._server.server_port}"

    def judge(self, path, headers, raw):
        is_json = headers["Content-Type"].startswith("application/json")
        status, text = self.answer(path, json.loads(raw), len(raw)) if is_json else (400, "invalid_payload")
        (self.taken if status < 300 else self.refusals).append(json.loads(raw) if status < 300 else text)
        return status, text

    def answer(self, path, body, size):
        return 200, ""

    __enter__, __exit__ = Receiver.__enter__, Receiver.__exit__


class Slack(Peer):
    BURST = 3

    def __init__(self):
        super().__init__()
        self.url = f"slack+http://{self.host}/services/T0/B0/s3cr3t"
        self.pings, self._allowance, self._last = [], self.BURST, time.monotonic()

    def answer(self, path, body, size):
        if path != "/services/T0/B0/s3cr3t":
            return 404, "no_service"
        if not isinstance(body.get("text"), str) or not body["text"]:
            return 400, "no_text"
        if len(body["text"]) > 40_000:
            return 400, "msg_too_long"
        now = time.monotonic()
        self._allowance, self._last = min(self._allowance + now - self._last, self.BURST), now
        if self._allowance < 1:
            return 429, "rate_limited"
        self._allowance -= 1
        self.pings += re.findall(r"<[!@#][^>]*>", body["text"])
        return 200, "ok"


class PagerDuty(Peer):
    KEY = "S3cr3t" + "0" * 26

    def __init__(self):
        super().__init__()
        self.url = f"pagerduty+http://{self.KEY}@{self.host}"
        self.alerts = {}  # By dedup key: triggered, acknowledged or resolved.

    def answer(self, path, body, size):
        action, key, payload = body.get("event_action"), body.get("dedup_key", ""), body.get("payload", {})
        if path != "/v2/enqueue":
            return 404, "not found"
        if body.get("routing_key") != self.KEY or size > 512_000 or not 0 < len(key) <= 255:
            return 400, "invalid event"
        if action == "trigger":
            is_whole = 0 < len(payload.get("summary", "")) <= 1024 and payload.get("source")
            if not is_whole or payload.get("severity") not in ("critical", "error", "warning", "info"):
                return 400, "invalid payload"
            datetime.fromisoformat(payload["timestamp"])
            self.alerts[key] = "acknowledged" if self.alerts.get(key) == "acknowledged" else "triggered"
        elif action not in ("acknowledge", "resolve"):
            return 400, "invalid event_action"
        elif key in self.alerts:  # One that overtakes its trigger is dropped.
            self.alerts[key] = f"{action}d"
        return 202, json.dumps({"status": "success", "dedup_key": key})
