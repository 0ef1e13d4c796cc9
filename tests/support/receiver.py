"""A webhook receiver on loopback."""

import json
import queue
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Receiver:
    def __init__(self):
        self.status = 200
        self.attempts = []  # (headers, body) of every request
        self.accepted = []
        self.arrivals = queue.Queue()
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])), parse_constant=_refuse)
                receiver.attempts.append((self.headers, body))
                if receiver.status == 200:
                    receiver.accepted.append(body)
                    receiver.arrivals.put(body)
                self.send_response(receiver.status)
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/hook/s3cr3t"

    @property
    def statuses(self):
        return [body["status"] for body in self.accepted]

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


def _refuse(constant):
    raise ValueError(f"{constant} is not JSON")
