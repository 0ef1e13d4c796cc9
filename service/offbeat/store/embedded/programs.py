"""Finding Postgres's programs, or installing them."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from offbeat.errors import OffbeatError
from offbeat.store.embedded.lease import locked

INSTALLED_MAJOR = 17
OLDEST_MAJOR = 15
DOWNLOAD_SECONDS = 900

_WAYS_OUT = "set OFFBEAT_DATABASE_URL to a Postgres of your own, or OFFBEAT_POSTGRES_BIN to a folder of its programs"


@dataclass(frozen=True)
class Programs:
    postgres: Path
    initdb: Path
    major: int


def find_programs(bin_dir: Path | None) -> Programs:
    folder = bin_dir.expanduser().resolve() if bin_dir else install(_cache_dir())
    for name in ("postgres", "initdb"):
        if not shutil.which(folder / name):
            raise OffbeatError(f"{folder} has no program named {name}; {_WAYS_OUT}")
    answer = subprocess.run([folder / "postgres", "--version"], capture_output=True, text=True, errors="replace")
    version = re.search(r"\(PostgreSQL\) (\d+)", answer.stdout)
    if not version:
        raise OffbeatError(f"{folder / 'postgres'} does not run ({_last_line(answer.stderr)}); {_WAYS_OUT}")
    if int(version[1]) < OLDEST_MAJOR:
        raise OffbeatError(f"{folder} holds Postgres {version[1]}, and {OLDEST_MAJOR} or newer is needed; {_WAYS_OUT}")
    return Programs(folder / "postgres", folder / "initdb", int(version[1]))


def _cache_dir() -> Path:
    # Root's server runs as another user, who cannot enter root's home.
    return Path("/var/cache/offbeat") if os.geteuid() == 0 else platformdirs.user_cache_path("offbeat")


def install(cache_dir: Path, channel: str = "conda-forge") -> Path:
    """The folder of programs in `cache_dir`. An installation appears there whole or not at all."""
    prefix = cache_dir / f"postgresql-{INSTALLED_MAJOR}"
    if not (prefix / "bin/postgres").exists():
        try:
            cache_dir.mkdir(parents=True, exist_ok=True)
            cache_dir.chmod(0o755)
            with locked(cache_dir / "install.lock") as lock:
                if not (prefix / "bin/postgres").exists():
                    _download(channel, prefix, lock)
        except OSError as error:
            raise OffbeatError(f"cannot install Postgres in {cache_dir} ({error.strerror}); {_WAYS_OUT}") from error
    return prefix / "bin"


def _download(channel: str, prefix: Path, lock: int) -> None:
    print(f"offbeat: installing Postgres {INSTALLED_MAJOR} from {channel} into {prefix}, once", file=sys.stderr)
    work_dir = prefix.with_name("installing")
    for remains in (work_dir, prefix):
        shutil.rmtree(remains, ignore_errors=True)
    script = Path(__file__).with_name("download.py")
    try:
        subprocess.run(
            [sys.executable, "-P", script, channel, f"postgresql {INSTALLED_MAJOR}.*", work_dir, prefix],
            check=True,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=DOWNLOAD_SECONDS,
            pass_fds=[lock],  # If this process is killed, the next one waits for the download that it left.
            umask=0o022,
        )
        (work_dir / "prefix").rename(prefix)
    except subprocess.CalledProcessError as error:
        raise OffbeatError(f"cannot install Postgres ({_last_line(error.stderr)}); {_WAYS_OUT}") from error
    except subprocess.TimeoutExpired as error:
        raise OffbeatError(f"cannot install Postgres (not done in {DOWNLOAD_SECONDS} s); {_WAYS_OUT}") from error
    finally:
        shutil.rmtree(work_dir, ignore_errors=True)


def _last_line(output: str) -> str:
    return output.strip().rpartition("\n")[2] or "no reason given"
