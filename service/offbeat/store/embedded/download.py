"""Install a conda package and all that it needs: `download.py CHANNEL SPEC WORK_DIR FINAL_PREFIX`.

It runs as a process of its own, so the installer's threads and memory do not stay in a long-lived service. The result
is WORK_DIR/prefix, made to work once it has been moved to FINAL_PREFIX.
"""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def download(channel: str, spec: str, work_dir: Path, final_prefix: Path) -> None:
    packages = await rattler.solve(
        [channel],
        [spec],
        gateway=rattler.Gateway(cache_dir=work_dir / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        packages,
        work_dir / "prefix",
        cache_dir=work_dir / "packages",
        alternative_target_prefix=final_prefix,
        show_progress=False,
    )


if __name__ == "__main__":
    # rattler's threads can crash an interpreter that is shutting down, which would fail an install that had worked.
    # os._exit leaves without that shutdown.
    try:
        asyncio.run(download(sys.argv[1], sys.argv[2], Path(sys.argv[3]), Path(sys.argv[4])))
    except Exception as error:  # rattler's errors share no base class
        print(*str(error).split(), file=sys.stderr, flush=True)
        os._exit(1)
    os._exit(0)
