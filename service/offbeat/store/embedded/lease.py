"""Who is using the server, and stopping it when nobody is.

Every fact is a `flock`, which the kernel drops when its holder dies, so none can go stale. Each user also runs this
file as a guard process, which leaves in the user's stead if the user is killed. It imports the standard library only,
so the guard is small and starts at once.
"""

import fcntl
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

POLL_SECONDS = 0.02
STOP_SECONDS = 120


class Home:
    """The private folder of one server."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.cluster = path / "cluster"
        self.pid_file = self.cluster / "postmaster.pid"
        self.log = path / "server.log"
        self.turn_lock = path / "turn.lock"  # held while joining or leaving, so that those never overlap
        self.users_lock = path / "users.lock"  # shared by all users
        self.server_lock = path / "server.lock"  # inherited by every Postgres process, initdb included


@contextmanager
def locked(path: Path, mode: int = fcntl.LOCK_EX) -> Iterator[int]:
    """Wait for a lock. It lasts until the block ends and every process that inherited the descriptor has exited."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, mode)
        yield descriptor
    finally:
        os.close(descriptor)


def is_locked(path: Path, against: int = fcntl.LOCK_SH) -> bool:
    try:
        with path.open("r+b") as file:
            fcntl.flock(file, against | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


@contextmanager
def held(home: Home, link: Path | None) -> Iterator[None]:
    """Count as a user. Enter while holding the turn lock, and exit without it. The last user removes `link`."""
    with (
        locked(home.users_lock, fcntl.LOCK_SH) as share,
        subprocess.Popen(
            [sys.executable, "-I", "-S", __file__, str(os.getpid()), str(share), home.path, *([link] if link else [])],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[share],
            cwd="/",
            start_new_session=True,
        ) as guard,
    ):
        try:
            yield
        finally:
            with suppress(FileNotFoundError):  # The folder was deleted, and Postgres stops by itself when it sees that.
                _leave(home, share, link)
            guard.kill()


def _leave(home: Home, share: int, link: Path | None) -> None:
    with locked(home.turn_lock):
        fcntl.flock(share, fcntl.LOCK_UN)
        if is_locked(home.users_lock, against=fcntl.LOCK_EX):
            return
        _stop_server(home)
        if link:
            link.unlink(missing_ok=True)


def _stop_server(home: Home) -> None:
    deadline = time.monotonic() + STOP_SECONDS
    asked = False
    while is_locked(home.server_lock) and time.monotonic() < deadline:
        # A server that was started a moment ago has not written its pid yet.
        with suppress(FileNotFoundError, ProcessLookupError):
            pid = home.pid_file.read_bytes().partition(b"\n")[0]
            if pid.isdigit() and not asked:
                os.kill(int(pid), signal.SIGINT)  # fast shutdown: disconnect clients, checkpoint, exit
                asked = True
        time.sleep(POLL_SECONDS)


def _guard(user_pid: str, share: str, home: str, link: str | None = None) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # Sent to a whole process tree, it must not end the guard first.
    # The pipe closes the moment that the user dies, unless a process that it forked lives on.
    while os.getppid() == int(user_pid) and not select.select([sys.stdin], [], [], 1)[0]:
        pass
    _leave(Home(Path(home)), int(share), Path(link) if link else None)


if __name__ == "__main__":
    _guard(*sys.argv[1:])
