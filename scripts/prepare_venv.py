"""Create .venv, or bring it up to date. It does nothing when nothing has changed."""

import argparse
import fcntl
import hashlib
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PYPROJECT = ROOT / "pyproject.toml"
CONSTRAINTS = ROOT / "constraints.txt"
VENV = ROOT / ".venv"
PIP = [VENV / "bin/python", "-m", "pip", "--disable-pip-version-check"]
UNFINISHED = VENV / "unfinished"  # An interrupted pip can leave a package that only looks installed.
INSTALLED = VENV / "installed"  # a line for each set of extras: the fingerprint that it was installed from


def create_if_unusable() -> None:
    has_pip = PIP[0].exists() and subprocess.run([*PIP, "--version"], capture_output=True).returncode == 0
    if UNFINISHED.exists() or not has_pip:
        print("Creating .venv", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", "--clear", VENV], check=True)


def install(extras: list[str]) -> None:
    # The path counts too: an editable install points at the checkout that it was made from.
    fingerprint = hashlib.sha256(bytes(ROOT) + PYPROJECT.read_bytes() + CONSTRAINTS.read_bytes()).hexdigest()
    wanted = {f"{fingerprint} {name}" for name in ["offbeat", *extras]}
    present = set(INSTALLED.read_text().splitlines()) if INSTALLED.exists() else set()
    if wanted <= present:
        return
    print("Installing offbeat and its dependencies into .venv, which takes a minute or two", file=sys.stderr)
    target = f".[{','.join(extras)}]" if extras else "."
    still_true = {line for line in present if line.startswith(fingerprint)}
    INSTALLED.write_text("\n".join(still_true))
    UNFINISHED.touch()
    pip = subprocess.run([*PIP, "install", "--quiet", "--constraint", CONSTRAINTS.name, "-e", target], cwd=ROOT)
    if pip.returncode >= 0:  # It was not killed. Being offline must not cost a .venv that works.
        UNFINISHED.unlink()
    pip.check_returncode()
    INSTALLED.write_text("\n".join(still_true | wanted))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("extras", nargs="*")
    parser.add_argument("--all-extras", action="store_true")
    parser.add_argument("--empty", action="store_true", help="install nothing")
    arguments = parser.parse_args()
    all_extras = list(tomllib.loads(PYPROJECT.read_text(encoding="utf-8"))["project"]["optional-dependencies"])
    with Path(__file__).open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # `make test` may start while `make demo` is still installing.
        create_if_unusable()
        if not arguments.empty:
            install(all_extras if arguments.all_extras else arguments.extras)


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError:
        sys.exit("Could not prepare .venv; the cause is above. Run make again once it is fixed.")
    except KeyboardInterrupt:
        sys.exit(130)
