"""Running Postgres's programs: as the caller, or for root, which Postgres refuses, as a user without privileges."""

import grp
import os
import pwd
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from offbeat.errors import OffbeatError

# Above the ids that useradd gives out, below systemd's dynamic users, and within the 65,536 that a container maps.
_SPARE_IDS = range(60_700, 61_184)


@dataclass(frozen=True)
class Account:
    uid: int
    gid: int

    def take_over(self, folder: Path) -> None:
        if folder.stat().st_uid == self.uid:
            return
        # The folder itself comes last, so an interrupted pass is repeated.
        for path in [*folder.rglob("*"), folder]:
            os.chown(path, self.uid, self.gid, follow_symlinks=False)


def server_account() -> Account | None:
    """For root, an id that no account has. Any daemon that runs as `nobody` could signal a server that did too."""
    if os.geteuid() != 0:
        return None
    if sys.platform != "linux":
        raise OffbeatError("the embedded Postgres runs as root only on Linux; drop sudo, or set OFFBEAT_DATABASE_URL")
    spare = next(number for number in _SPARE_IDS if _is_unassigned(number))
    return Account(spare, spare)


def setup_account() -> Account | None:
    """initdb insists on a user with a name, so it borrows `nobody`.

    Others of that name still cannot reach the files: the folder above is root's, and the kernel lets one process
    inspect another only if their groups match too.
    """
    server = server_account()
    return server and Account(pwd.getpwnam("nobody").pw_uid, server.gid)


def _is_unassigned(number: int) -> bool:
    for look_up in (pwd.getpwuid, grp.getgrgid):
        try:
            look_up(number)
        except KeyError:
            continue
        return False
    return True


def spawn(
    command: list[str | Path], account: Account | None, cluster: Path, lock: int, log: Path
) -> subprocess.Popen[bytes]:
    """Start a program on `cluster`. It inherits `lock`, and has a session of its own, where Ctrl-C does not reach."""
    folder = os.open(cluster, os.O_RDONLY | os.O_DIRECTORY)
    environment = {name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ}
    # The account may not pass through the folders above the cluster, /root for one. An open descriptor leads past them.
    environment |= {"PGDATA": f"/proc/self/fd/{folder}" if account else str(cluster), "LC_ALL": "C", "TZ": "UTC"}
    try:
        with log.open("ab") as output:
            return subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                env=environment,
                cwd="/",
                pass_fds=[folder, lock],
                start_new_session=True,
                user=account.uid if account else None,
                group=account.gid if account else None,
                extra_groups=[] if account else None,
            )
    except PermissionError as error:
        if not account:
            raise
        raise OffbeatError(
            f"Postgres will not run as root, and uid {account.uid} may not run {command[0]}; "
            "set OFFBEAT_POSTGRES_BIN to a folder that every user can read, or set OFFBEAT_DATABASE_URL"
        ) from error
    finally:
        os.close(folder)
