"""What a new user types first."""

import re

import pytest

from offbeat.cli import restore_command
from tests.support.command import offbeat

SECRETS = """
token = "${UNSET_TOKEN}"
heartbeat_url = "${UNSET_HEARTBEAT}"

[[notify]]
url = "${UNSET_HOOK}"

[[source]]
metric = "orders"
url = "${UNSET_SHOP}"
table = "orders"
time = "created_at"
step = "1h"
"""


@pytest.fixture
def config(tmp_path):
    (tmp_path / "offbeat.toml").write_text(SECRETS)
    return tmp_path / "offbeat.toml"


def test_the_bare_command_lists_the_others():
    done = offbeat()
    assert done.status == 0
    assert "backtest" in done.out


def test_the_version_is_told():
    assert re.fullmatch(r"offbeat \d+\.\d+\S*\n", offbeat("--version").out)


def test_a_second_terminal_needs_none_of_the_services_secrets(service, config):
    for words in (["database-url"], ["incidents"], ["silence", "orders", "--for", "1h"]):
        done = offbeat(*words, "--config", config, "--database-url", service.url)
        assert (done.status, done.errors) == (0, "")


@pytest.mark.parametrize(
    ("words", "variable"),
    [
        (["up"], "UNSET_TOKEN"),
        (["serve"], "UNSET_TOKEN"),
        (["worker", "--once"], "UNSET_TOKEN"),
        (["notify", "test"], "UNSET_HOOK"),
        (["source", "check"], "UNSET_SHOP"),
    ],
)
def test_a_command_that_uses_a_secret_does_not_go_on_without_it(config, words, variable):
    assert f"{variable} is not set" in offbeat(*words, "--config", config).errors


def test_no_command_goes_on_without_the_databases_url(config):
    config.write_text('database_url = "${UNSET_DATABASE}"')
    assert "UNSET_DATABASE is not set" in offbeat("status", "--config", config).errors


def test_a_restore_names_the_command_that_opens_it(monkeypatch):
    monkeypatch.setattr(restore_command, "restore", lambda *_: None)
    assert "`offbeat up --data-dir '/my data'`" in offbeat("restore", "dump", "--data-dir", "/my data").out
    said = offbeat("restore", "dump", "--database-url", "postgresql://me:hush@/shop").out
    assert "the same --database-url" in said
    assert "hush" not in said
