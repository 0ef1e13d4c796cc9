"""Making a new cluster, and readying an existing one for a start."""

import os
import re
import shutil
from pathlib import Path

from offbeat.errors import OffbeatError
from offbeat.store.embedded.account import server_account, setup_account, spawn
from offbeat.store.embedded.address import NAME, SOCKET
from offbeat.store.embedded.lease import Home
from offbeat.store.embedded.programs import Programs

# fsync, synchronous_commit and full_page_writes stay on.
_SETTINGS = """
# offbeat: steady writes on a small machine. ALTER SYSTEM overrides these.
timezone = 'UTC'
log_timezone = 'UTC'
shared_buffers = 256MB
wal_buffers = 16MB
work_mem = 16MB
random_page_cost = 1.1
jit = off                             # compiling takes longer than these queries run
checkpoint_timeout = 15min            # fewer checkpoints write fewer full pages to the WAL
max_wal_size = 4GB
log_checkpoints = off
autovacuum_naptime = 30s              # the queues turn over every second
autovacuum_vacuum_cost_limit = 2000
"""

_LOGINS = f"""\
local all {NAME} trust
local all all scram-sha-256
"""

_LEAST_FREE_BYTES = 1 << 20
_COMPLAINT = re.compile(r"(?:FATAL|PANIC|error): +(.+)")


def prepare(home: Home, programs: Programs, lock: int) -> None:
    """Call it holding the server lock, which proves that no Postgres is at work here."""
    if not home.cluster.exists():
        _create(home, programs, lock)
    major = (home.cluster / "PG_VERSION").read_text().strip()
    if major != str(programs.major):
        raise OffbeatError(
            f"{home.cluster} was made by Postgres {major}, and {programs.postgres} is {programs.major}; "
            f"set OFFBEAT_POSTGRES_BIN to the programs of Postgres {major}"
        )
    # Postgres would believe these if another process has since been given the pid in them, as after a reboot.
    for stale in (home.pid_file, home.cluster / f"{SOCKET}.lock"):
        stale.unlink(missing_ok=True)
    home.cluster.chmod(0o700)
    if account := server_account():
        account.take_over(home.cluster)


def _create(home: Home, programs: Programs, lock: int) -> None:
    """Build it under another name, so that a cluster that exists is a complete one."""
    draft = home.path / "cluster.new"
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(mode=0o700)
    account = setup_account()
    if account:
        account.take_over(draft)

    def run(command: list[str | Path], script: str = "") -> None:
        process = spawn(command, account, draft, lock, home.log)
        process.communicate(script.encode())
        if process.returncode:
            raise OffbeatError(f"cannot create the embedded database: {last_complaint(home.log)}")

    # Neither locale is the system's, whose upgrades can corrupt indexes. The built-in one knows Unicode's cases.
    unicode_cases = ["--locale-provider=builtin", "--builtin-locale=C.UTF-8"] if programs.major >= 17 else []
    run([programs.initdb, f"--username={NAME}", "--auth=reject", "--encoding=UTF8", "--locale=C", *unicode_cases])
    _write_durably(draft / "postgresql.conf", (draft / "postgresql.conf").read_text() + _SETTINGS)
    _write_durably(draft / "pg_hba.conf", _LOGINS)
    run([programs.postgres, "--single", "-c", "exit_on_error=on", "postgres"], f"CREATE DATABASE {NAME}\n")
    draft.rename(home.cluster)


def _write_durably(path: Path, text: str) -> None:
    with path.open("w") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())


def last_complaint(log: Path) -> str:
    if shutil.disk_usage(log.parent).free < _LEAST_FREE_BYTES:  # Then the log may have had no room for it.
        return f"the disk that holds {log.parent} is full"
    complaints = _COMPLAINT.findall(log.read_text(errors="replace"))
    return f"{complaints[-1] if complaints else 'no reason given'} (see {log})"
