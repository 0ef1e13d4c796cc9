"""The URL of the server's socket, which lies among the cluster's files."""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path

from offbeat.store.embedded.folders import make_private

NAME = "offbeat"  # of the role and of the database
PORT = 5432  # Only names the socket. The URL states it so that PGPORT has no say.
SOCKET = f".s.PGSQL.{PORT}"

# macOS allows a socket 103 bytes of path. libpq splits a host at commas, and disagrees with SQLAlchemy on how to
# escape a space, so the URL holds only characters that need no escape.
_PLAIN_SOCKET_PATH = re.compile(r"[A-Za-z0-9/_.-]{1,103}")


def link_to(cluster: Path) -> Path | None:
    """The short name by which clients reach a cluster whose own path will not do."""
    if _PLAIN_SOCKET_PATH.fullmatch(str(cluster / SOCKET)):
        return None
    # Not TMPDIR: it may be long itself, and differs from one shell to the next.
    return Path(f"/tmp/offbeat-{os.geteuid()}", hashlib.sha256(os.fsencode(cluster)).hexdigest()[:16])


def publish(cluster: Path) -> str:
    """Make the link if the cluster needs one, and return the URL."""
    link = link_to(cluster)
    if link:
        make_private(link.parent)
        with suppress(FileExistsError):
            link.symlink_to(cluster)
    return f"postgresql://{NAME}@/{NAME}?host={link or cluster}&port={PORT}"
