"""Fuzz the parsers with atheris: `python -m tests.fuzz.parsers RUNS SEED [TARGET...]`."""

import json
import multiprocessing
import os
import sys
import tempfile
import warnings
from pathlib import Path

import atheris

# numba can't compile instrumented code, so the scanner of remote write is run with no coverage to guide it.
COMPILED = ["offbeat.detect", "offbeat.ingest.wire.prometheus_scan", "offbeat.ingest.wire.spellings"]
with atheris.instrument_imports(include=["offbeat"], exclude=COMPILED):
    from offbeat.errors import OffbeatError
    from offbeat.settings import channel_urls
    from tests.fuzz.targets import TARGETS

channel_urls.apprise_for = lambda url: None  # Its parsers are not offbeat's.

# What changing a byte at a time would hardly ever come to.
WORDS = [
    "9" * 400,
    "[" * 600,
    "1e999",
    "nan",
    "0000-01-01",
    "9999-12-31T23:59-19:00",
    "\\u0000",
    "\\ud800",
    "\\u001b",
    "~x",
]


def fuzz(name, runs, seed, count, folder):
    """It ends the process."""
    function, seeds, share = TARGETS[name]

    @atheris.instrument_func
    def run(data):
        count.value += 1
        try:
            function(data)
        except OffbeatError as error:
            said = str(error)
        else:
            return
        assert said.isprintable(), said

    (corpus := folder / "corpus").mkdir()
    for number, data in enumerate(seeds):
        function(data)  # A first input must be valid, or the fuzzer would never get past the first check.
        (corpus / str(number)).write_bytes(data)
    os.dup2(os.open(folder / "log", os.O_WRONLY | os.O_CREAT), sys.stderr.fileno())
    warnings.simplefilter("error")
    warnings.simplefilter("ignore", DeprecationWarning)  # Python shows these to no user.
    options = {
        "runs": round(runs * share),
        "seed": seed,
        "max_len": 2000,
        "len_control": 0,
        "timeout": 120,
        "reload": 0,
    }
    options["dict"] = folder / "words"
    (folder / "words").write_text("\n".join(map(json.dumps, WORDS)))
    flags = [f"-{option}={value}" for option, value in options.items()]
    atheris.Setup([name, *flags, f"-artifact_prefix={folder}/", str(corpus)], run)
    atheris.Fuzz()


def passes(name, runs, seed):
    context = multiprocessing.get_context("fork")
    count = context.RawValue("q")
    with tempfile.TemporaryDirectory() as folder:
        process = context.Process(target=fuzz, args=(name, runs, seed, count, Path(folder)))
        process.start()
        process.join()
        print(f"{name}: {count.value:,} inputs, {'failed' if process.exitcode else 'passed'}", flush=True)
        for path in Path(folder).glob("*-*"):
            print(f"  on {path.read_bytes()!r}", flush=True)
        if process.exitcode and (log := Path(folder, "log")).exists():
            print(*log.read_text(errors="replace").splitlines()[-30:], sep="\n", file=sys.stderr)
    return not process.exitcode


if __name__ == "__main__":
    runs, seed, *names = sys.argv[1:]
    failed = [name for name in names or TARGETS if not passes(name, int(runs), int(seed))]
    sys.exit(f"with seed {seed}, these failed: {' '.join(failed)}" if failed else 0)
