"""Other people's servers, on loopback."""

import os
import subprocess
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path

from psycopg.conninfo import conninfo_to_dict

from tests.support.service import free_port


@contextmanager
def started(command, sign_of_life, **options):
    options |= {"env": os.environ | {"PATH": f"{os.environ['PATH']}:/usr/sbin"}, "stderr": subprocess.PIPE}
    with subprocess.Popen(list(map(str, command)), text=True, **options) as process:
        try:
            said = ""
            while sign_of_life not in said:
                line = process.stderr.readline()
                assert line, said
                said += line
            threading.Thread(target=process.stderr.read, daemon=True).start()
            yield
        finally:
            process.kill()
            process.wait()


@contextmanager
def pgbouncer(url, pool_size):
    """In transaction mode. Yields the URL that leads through it."""
    port, server = free_port(), conninfo_to_dict(url)
    # PgBouncer will not run as root, so it runs as the test server does, and is handed its folder the same way.
    cluster = os.open(server["host"], os.O_RDONLY)
    account = {"user": os.fstat(cluster).st_uid, "pass_fds": [cluster]}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        Path(folder, "pgbouncer.ini").write_text(
            f"[databases]\nshop = host=/proc/self/fd/{cluster} port={server['port']} dbname={server['dbname']}"
            " user=owner password=secret\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
            f"pool_mode = transaction\ndefault_pool_size = {pool_size}\nclient_login_timeout = 5\n"
        )
        with started(["pgbouncer", f"{folder}/pgbouncer.ini"], "process up", **account):
            yield f"postgresql://owner@127.0.0.1:{port}/shop"
    os.close(cluster)
