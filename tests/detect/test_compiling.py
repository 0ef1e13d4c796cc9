"""Compiling is announced once, kept for the next process, and needs no folder to write to."""

import gc
import importlib.util
import sys

import pytest

from offbeat import compiling

SOURCE = "from offbeat.compiling import compiled\ndouble = compiled(lambda x: 2 * x)"


@pytest.fixture(autouse=True)
def _as_in_a_new_process(monkeypatch):
    monkeypatch.setattr(compiling._announcer, "has_spoken", False)
    monkeypatch.setattr(compiling._announcer, "can_keep", True)


def test_only_a_real_compilation_is_announced_and_starts_the_other_process(tmp_path, monkeypatch, caplog):
    (tmp_path / "kernel.py").write_text(SOURCE)
    (tmp_path / "other_half.py").write_text("def warm_up():\n    with open(__file__ + '.ran', 'a') as f: f.write('.')")
    monkeypatch.syspath_prepend(tmp_path)
    spec = importlib.util.spec_from_file_location("offbeat.tried", tmp_path / "kernel.py")
    for _ in range(2):
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, spec.name, module)
        spec.loader.exec_module(module)
        with compiling.compiling_alongside(importlib.import_module("other_half").warm_up):
            assert module.double(21) == 42
    assert (tmp_path / "other_half.py.ran").read_text() == "."
    assert len(caplog.messages) == 1
    assert "kept for later runs" in caplog.text
    assert gc.isenabled()


def test_code_with_no_place_for_a_cache_runs_and_names_the_remedy(caplog):
    module = {"__name__": "offbeat.compiling"}
    exec(compile(SOURCE, "/no/such/folder/kernel.py", "exec"), module)
    assert module["double"](21) == 42
    assert "NUMBA_CACHE_DIR" in caplog.text
