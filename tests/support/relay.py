"""One address on loopback for a database, as a managed service has: it can fall silent, or lead elsewhere."""

import socket
import threading
from contextlib import suppress

from psycopg.conninfo import conninfo_to_dict, make_conninfo


class Relay:
    def __init__(self, url):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets, self._open = [], set()
        self.url = make_conninfo(url, host="127.0.0.1", port=self._listener.getsockname()[1])
        self.lead_to(url)

    def lead_to(self, url):
        """Where new connections go. With None they are accepted, and never answered."""
        self._target = url and "{host}/.s.PGSQL.{port}".format(**conninfo_to_dict(url))

    def fall_silent(self):
        """The present connections carry nothing more, and neither end is told."""
        self._open.clear()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, server = self._listener.accept()[0], socket.socket(socket.AF_UNIX)
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._sockets += [client, server]
                if not self._target:
                    continue
                if server.connect_ex(self._target):
                    client.close()
                    continue
                self._open |= {client, server}
                for ends in ((client, server), (server, client)):
                    threading.Thread(target=self._forward, args=ends, daemon=True).start()

    def _forward(self, source, sink):
        with suppress(OSError):
            while (data := source.recv(1 << 16)) and source in self._open:
                sink.sendall(data)
        with suppress(OSError):
            if source in self._open:
                sink.shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        for one in (self._listener, *self._sockets):
            with suppress(OSError), one:
                one.shutdown(socket.SHUT_RDWR)
