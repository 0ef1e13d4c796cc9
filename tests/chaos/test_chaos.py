"""The quick form."""

import pytest

from tests.chaos.faults import MIX, Faults
from tests.chaos.harness import run_chaos


@pytest.mark.heavy
def test_nothing_is_lost_under_one_fault_of_each_kind(tmp_path):
    mix = {fault: share for fault, share in MIX.items() if fault is not Faults.fill_disk}  # That one needs root.
    problems, counts = run_chaos(tmp_path, len(mix), seed=1, mix=mix)
    assert problems == []
    assert min(counts["writes tried again"], counts["incidents"], counts["messages"]) > 0
