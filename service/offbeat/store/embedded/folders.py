"""Folders that no other user can enter or replace."""

import os
from pathlib import Path

from offbeat.errors import OffbeatError


def make_private(folder: Path) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    owner = folder.lstat().st_uid
    if owner != os.geteuid():
        raise OffbeatError(f"{folder} belongs to another user (uid {owner}); run as that user, or set OFFBEAT_DATA_DIR")
    folder.chmod(0o700)
