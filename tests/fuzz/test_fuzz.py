"""The short form. `make fuzz` runs the same with more inputs and another seed."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.pages.scenes import add_incident, add_series
from tests.support.service import environment, running

pytestmark = pytest.mark.heavy

EFFORT, SEED = int(os.environ.get("FUZZ_EFFORT", "1")), int(os.environ.get("FUZZ_SEED", "1"))


def test_every_parser_reads_its_input_or_refuses_it_in_a_line():
    command = [sys.executable, "-m", "tests.fuzz.parsers", str(1000 * EFFORT), str(SEED)]
    assert subprocess.run(command, cwd=Path(__file__).parents[2], env=environment(PYTHONHASHSEED="0")).returncode == 0


@pytest.mark.real_clock
def test_the_api_never_fails_and_answers_as_it_is_described(service, tmp_path):
    add_incident(service, add_series(service, "orders"), "detector", "drop", "orders dropped")
    service.score()
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    # The first always answers 503 here, where no worker keeps running.
    options = {"exclude-path": "/healthz", "checks": checks, "seed": SEED, "max-examples": 5 * EFFORT}
    options |= {"generation-database": "none", "suppress-health-check": "all", "request-timeout": 300}
    options |= {"phases": "examples,fuzzing" + ",coverage,stateful" * (EFFORT > 1)}
    hooks = str(Path(__file__).with_name("api_hooks.py"))
    with running("serve", **service.variables) as (_, address):
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{address}/openapi.json"]
        command += [f"--{option}={value}" for option, value in options.items()]
        assert subprocess.run(command, cwd=tmp_path, env=environment(SCHEMATHESIS_HOOKS=hooks)).returncode == 0
    service.work()  # Whatever was taken must not stop the worker.
    assert service.sql("SELECT FROM offbeat.packed_inbox") == []
