"""A Dask cluster as a pool."""

import hashlib
import logging
import pickle
import sys
import warnings
from collections.abc import Callable
from concurrent.futures import CancelledError
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import offbeat
from offbeat.cli.batch.pool import PoolLostError, Result, TaskError, attempt, unwrapped
from offbeat.errors import OffbeatError

_CONNECT_SECONDS = 10
_MOST_AT_ONCE = 256  # Each takes two threads here.


class Cluster:
    def __init__(self, address: str, size: int | None) -> None:
        if not find_spec("distributed"):
            raise OffbeatError("--dask needs Dask, which is an extra: pip install 'offbeat[dask]'")
        self._address = address
        self._client = _connect(address)
        try:
            if not self._client.nthreads():
                print(f"Waiting for a worker to join {address}", file=sys.stderr)
            self._require_offbeat()
            self.size = size or min(max(sum(self._client.nthreads().values()), 1), _MOST_AT_ONCE)
        except BaseException:
            self.close()
            raise

    def _require_offbeat(self) -> None:
        """One line at the start, in place of one for every series."""
        try:
            self.call(int)
        except TaskError as error:
            raise OffbeatError(f"--dask {self._address}: its scheduler and workers need offbeat: {error}") from error

    def call(self, task: Callable[[], Result]) -> Result:
        from distributed import KilledWorker

        try:
            # Sealed, so that Dask neither searches the arguments for keys nor shows them on its dashboard.
            future = self._client.submit(run_task, _code_digest(), pickle.dumps(task), pure=False)
            outcome: Result | TaskError | None = future.result()
        except KilledWorker as error:
            raise TaskError("each worker that took it died; they may have run out of memory") from error
        except (Exception, CancelledError) as error:
            if isinstance(error, CancelledError) or self._client.status != "running":
                raise PoolLostError(f"--dask {self._address}: lost the connection to the scheduler") from error
            raise TaskError(f"{error.__cause__ or error}".partition("\n")[0]) from error
        if isinstance(outcome, _OtherCode):
            raise PoolLostError(f"--dask {self._address}: a worker has another version of offbeat than this command")
        return unwrapped(outcome)  # type: ignore[return-value]

    def close(self) -> None:
        self._client.close()


def _connect(address: str) -> Any:
    import dask
    from distributed import Client
    from distributed.comm.addressing import resolve_address

    # They would report with tracebacks what the errors here say in a line.
    for log in map(logging.getLogger, ("distributed", "distributed.client", "tornado", "asyncio")):
        log.handlers, log.propagate = [logging.NullHandler()], False
    warnings.filterwarnings("ignore", module="distributed")
    dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"})
    if not address.strip():
        raise OffbeatError("--dask needs a scheduler's address, such as tcp://host:8786")
    try:
        resolve_address(address)  # A client that fails on this can't even be closed.
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except Exception as error:
        raise OffbeatError(f"--dask {address}: cannot connect: {error}".partition("\n")[0]) from error


class _OtherCode:
    """The answer of a worker whose results might differ from the command's."""


def run_task(code_digest: str, sealed_task: bytes) -> object:
    return attempt(lambda: pickle.loads(sealed_task)()) if code_digest == _code_digest() else _OtherCode()


@cache
def _code_digest() -> str:
    package = Path(offbeat.__file__).parent
    # Only what an installed package and a checkout both have.
    sources = sorted(
        path
        for path in package.rglob("*")
        if path.suffix in (".py", ".sql", ".toml") and path.relative_to(package).parts[0] != "migrations"
    )
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
