"""The quick form."""

import pytest

from tests.chaos.faults import MIX
from tests.chaos.harness import run_chaos


@pytest.mark.heavy
def test_nothing_is_lost_under_one_fault_of_each_kind(tmp_path):
    problems, counts = run_chaos(tmp_path, len(MIX), seed=1)
    assert problems == []
    assert min(counts["writes tried again"], counts["incidents"], counts["messages"]) > 0
