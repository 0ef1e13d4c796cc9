"""Names and labels stay text in the log and on a terminal. Messages, SQL and exports have their own tests."""

import logging
import sys
from itertools import product
from urllib.parse import quote

import numpy as np
import pytest

from offbeat.cli.logs import PlainFormatter
from offbeat.errors import OffbeatError
from offbeat.selectors import parse_selector, series_name
from offbeat.units import HOUR
from tests.pages.scenes import add_incident, add_series
from tests.support.command import offbeat
from tests.support.series import END

STEERING = "a\x1b[2J\x9b2J\x07\r\nforged\u2028\u202e\U000e0001"


def assert_plain(output):
    assert all(line.isprintable() and not line.startswith("forged") for line in output.split("\n")), repr(output)


def test_a_name_is_one_printable_line_that_still_selects_its_series():
    name = series_name(STEERING, {STEERING: STEERING})
    assert name.isprintable()
    assert parse_selector(name).matches(STEERING, {STEERING: STEERING})


def test_an_error_is_one_printable_line_whatever_it_quotes():
    assert str(OffbeatError(f"no column {STEERING}")).isprintable()


def test_neither_a_message_nor_a_traceback_can_forge_an_entry_of_the_log():
    try:
        raise ValueError(STEERING)
    except ValueError:
        record = logging.LogRecord("offbeat", logging.ERROR, "", 0, "%s failed", (STEERING,), sys.exc_info())
    entry = PlainFormatter().format(record)
    assert_plain(entry)
    assert entry.partition("\n")[0].endswith(" failed")
    assert "\n    Traceback" in entry


@pytest.mark.heavy  # It loads most of the commands.
def test_commands_print_names_as_text(service, api, tmp_path, monkeypatch):
    service.configure("[[rule]]\nmax = 20")
    service.insert(STEERING, END - HOUR * np.arange(40), np.arange(40.0)[::-1], {STEERING: STEERING})
    api.post("/api/v1/samples", json={"metric": STEERING, "value": STEERING})
    service.work()
    (file := tmp_path / "odd.csv").write_text(f'time,"{STEERING}"\n2026-01-01,1\n2026-01-02,"{STEERING}"\n2026-01-03,2')
    for name, value in service.variables.items():
        monkeypatch.setenv(name, value)
    for words in (
        ["ack", "1", "--by", STEERING],
        ["silence", series_name(STEERING, {}), "--for", "1h", "--comment", STEERING],
        ["silence"],
        ["incidents"],
        ["incidents", "--top"],
        ["incidents", "--json"],
        ["status"],
        ["backtest", "{}", "--out", tmp_path / "replayed"],
        ["forecast", "{}", file, "--horizon", "1", "--model", "naive", "--out", tmp_path / "foreseen"],
        ["import", file],
        ["import", file, "--time", STEERING],
    ):
        ended = offbeat(*words)
        assert ended.status == (words[-2:] == ["--time", STEERING]) or words == ["status"], ended
        assert_plain(ended.out + ended.errors)


def test_no_odd_word_in_an_address_or_a_form_breaks_a_page_or_reaches_a_header(service, api):
    add_incident(service, add_series(service, STEERING, {STEERING: STEERING}), "detector", "drop", STEERING)
    words = [STEERING, "\0", "'); --%s", r'{a="\u0000"}', "=", "-1", "²", "9" * 5000]
    forms = [{"action": action} for action in ("acknowledge", "verdict", "end silence")]
    forms += [{"action": "silence", "match": "m", "duration": "1h"}, {"action": "silence", "match": "m"}, {}]
    replies = []
    for word, path in product(words, ("/", "/series", "/series/1", "/silences")):
        replies.append(api.get(path, params=dict.fromkeys(("q", "page", "status", "match", "from", "to"), word)))
    for word, form in product(words, forms):
        fields = dict.fromkeys(("action", "by", "comment", "verdict", "id", "match", "duration"), word) | form
        replies.append(api.post("/incidents/1", data=fields, follow_redirects=False))
    assert {reply.status_code for reply in replies} == {200, 303, 400}
    assert replies[0].headers["Content-Security-Policy"].startswith("default-src 'self';")
    for word, path in product(words, ("/series/", "/incidents/")):
        assert api.get(path + quote(word, safe="")).status_code == 404
    assert not any("forged" in value for reply in replies for value in reply.headers.values())
