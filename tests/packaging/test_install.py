"""Each way to install offbeat gives a demo that runs far from the checkout."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psycopg
import pytest

from offbeat.store.embedded import running_url
from offbeat.store.embedded.lease import Home, is_locked

pytestmark = pytest.mark.heavy

ROOT = Path(__file__).parents[2]
PATIENCE_SECONDS = 300  # A new installation has to compile its kernels.
CLEAN_ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith(("OFFBEAT_", "PYTHON"))}


def run(*command, cwd):
    subprocess.run(command, cwd=cwd, env=CLEAN_ENVIRONMENT, check=True)


def copy_sources(target, *paths):
    """The working tree, committed or not, less what git ignores."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", *paths]
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, target / name)


def wheel(folder):
    """Built from only the files that an image's build is given."""
    allowed = [line[1:] for line in (ROOT / ".dockerignore").read_text().splitlines() if line.startswith("!")]
    copy_sources(folder, *allowed)
    run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", ".", cwd=folder)
    return next(folder.glob("offbeat-*.whl"))


def git_url(folder):
    copy_sources(folder)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for words in (["init", "--quiet"], ["add", "--all"], ["commit", "--quiet", "--message=Snapshot"]):
        run("git", *identity, *words, cwd=folder)
    return f"git+{folder.as_uri()}"


@pytest.fixture(params=[wheel, git_url])
def offbeat(request, tmp_path):
    requirement = request.param(tmp_path / "source")
    run(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    pip = tmp_path / "venv/bin/pip"
    run(pip, "install", "--quiet", "--no-compile", "--constraint", ROOT / "constraints.txt", requirement, cwd=tmp_path)
    shutil.rmtree(tmp_path / "source")
    yield tmp_path / "venv/bin/offbeat"
    shutil.rmtree(tmp_path / "venv")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition, process):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"still not true: {condition.__name__}"
        with suppress(subprocess.TimeoutExpired):
            pytest.fail(f"the demo exited with {process.wait(timeout=0.5)}")


def test_the_demo_raises_an_incident_and_stops_cleanly(offbeat, tmp_path):
    data_dir, port = tmp_path / "data", free_port()
    environment = CLEAN_ENVIRONMENT | {"OFFBEAT_DATA_DIR": str(data_dir), "OFFBEAT_PORT": str(port)}

    def is_healthy():
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}/healthz", trust_env=False).status_code == 200

    def has_an_incident():
        with psycopg.connect(running_url(data_dir)) as connection:
            return connection.execute("SELECT EXISTS (SELECT FROM offbeat.incidents)").fetchone()[0]

    with running([offbeat, "demo"], cwd=tmp_path, env=environment) as demo:
        wait_until(is_healthy, demo)
        wait_until(has_an_incident, demo)
        demo.terminate()
        assert demo.wait(timeout=60) == 0
    assert not is_locked(Home(data_dir / "postgres").server_lock)
