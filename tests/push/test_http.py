"""What only a real server shows."""

import socket
from urllib.parse import urlsplit

import pytest

from tests.push.wire import NOON, NOON_NS
from tests.support.service import running


@pytest.mark.heavy
def test_an_offer_of_http2_loses_no_sample_and_broken_requests_leave_the_log_alone(service, stored, capfd):
    with running("serve", OFFBEAT_TOKEN="t", **service.variables) as (_, address):

        def status_of(request):
            with socket.create_connection(("127.0.0.1", urlsplit(address).port), timeout=200) as connection:
                connection.sendall(f"POST /write HTTP/1.1\r\nHost: localhost\r\n{request}".encode())
                return int(connection.recv(1000).split()[1])

        assert status_of("Transfer-Encoding: chunked\r\n\r\nnot a chunk\r\n") == 400
        # As Java's client sends by default, and `curl --http2`.
        offer, line = (
            "Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AA",
            f"m value=1 {NOON_NS}",
        )
        assert status_of(f"Authorization: Bearer t\r\n{offer}\r\nContent-Length: {len(line)}\r\n\r\n{line}") == 204
    assert stored() == {"m": [(NOON, 1)]}
    assert not [line for line in capfd.readouterr().err.splitlines() if "ERROR" in line or "request" in line]
