"""One run: the same samples without faults and under them, and a comparison."""

import random
import re
import time
from collections import Counter
from contextlib import suppress
from tempfile import TemporaryDirectory
from typing import NamedTuple

from offbeat.units import to_datetime
from tests.chaos.checks import check_messages, check_samples, check_scores, check_service, read_stored
from tests.chaos.deployment import RULES, Deployment, new_database
from tests.chaos.faults import MIX, Faults, SlowArrivals, plan
from tests.chaos.writers import HISTORY_STEPS, HOSTS, Samples, Writers
from tests.support.receiver import Receiver
from tests.support.service import run_offbeat
from tests.support.waiting import StuckError, wait_for

_STEPS_A_FAULT = 24
_MOST_STEPS = 8000  # Under a week of minutes, or the series would retire before the writers got going.
_SECONDS_TO_SETTLE = 360  # A thread's later updates may wait for five minutes.


class Outcome(NamedTuple):
    problems: list
    counts: dict


def run_chaos(folder, fault_count, seed, say=print, mix=MIX):
    steps_a_fault = max(min(_STEPS_A_FAULT, _MOST_STEPS // fault_count), 1)
    samples, chance = Samples(seed, steps_a_fault * fault_count), random.Random(seed)
    history, chosen = samples.rows(range(HOSTS), 0, HISTORY_STEPS), plan(fault_count, chance, mix)
    undisturbed = _run_undisturbed(folder, samples)
    with Receiver() as receiver, Deployment(folder, receiver.url, history, Faults.fill_disk in chosen) as site:
        receiver.arrivals = SlowArrivals()
        with Writers(site, samples) as writers:
            faults, progress = Faults(site, writers, receiver.arrivals, chance), _Progress(site, samples, writers)
            try:
                wait_for("the history to be scored", progress.is_complete)
                for number, fault in enumerate(chosen, 1):
                    say(f"{time.strftime('%Y-%m-%d %H:%M:%S')} fault {number}: {fault.__name__.replace('_', ' ')}")
                    writers.allowed_steps += steps_a_fault
                    fault(faults)
                    progress.await_more()
                writers.allowed_steps = len(samples.times)
                wait_for("all samples to be acknowledged and scored", progress.is_complete)
                wait_for("both commands", lambda: all(command.running.is_set() for command in site.commands))
                wait_for("/healthz", site.is_serving)
                wait_for("offbeat status to pass", lambda: not run_offbeat("status", **site.variables).returncode)
                problems = _settled_problems(site, history, writers, undisturbed, receiver)
            except StuckError as stuck:
                problems = [f"the service did not come back: {stuck}"]
    logs = "".join(command.log.read_text() for command in site.commands)
    problems += check_service([text for command in site.commands for text in command.own_exits], logs)
    counts = Counter(fault.__name__.replace("_", " ") for fault in chosen) | faults.moments
    counts |= {
        "samples acknowledged under faults": len(writers.acknowledged),
        "writes tried again": writers.retries,
        "incidents": len(undisturbed.incidents),
        "messages": (messages := len({headers["Idempotency-Key"] for headers, _ in receiver.attempts})),
        "messages sent again": len(receiver.attempts) - messages,
        "log lines about a full disk": len(re.findall("No space left|is full", logs)),
        "starts refused": sum(command.failed_starts for command in site.commands),
    }
    return Outcome(problems, dict(counts))


def _run_undisturbed(folder, samples):
    config, rows = folder / "undisturbed.toml", samples.rows(range(HOSTS), 0, len(samples.times))
    config.write_text(RULES)
    with TemporaryDirectory(dir=folder) as data_dir, new_database(data_dir, rows) as url:
        run_offbeat("worker", "--once", "--data-dir", data_dir, "--config", config).check_returncode()
        return read_stored(url)


def _settled_problems(site, history, writers, undisturbed, receiver):
    """Late samples may still be replaying, and messages on their way."""
    problems = ["the database never answered"]

    def all_is_well():
        stored = read_stored(site.url)
        problems[:] = [
            *check_samples(history + writers.acknowledged, stored),
            *check_scores(stored, undisturbed),
            *check_messages(list(receiver.attempts), stored.incidents),
        ]
        time.sleep(2 * bool(problems))
        return not problems

    with suppress(StuckError):
        wait_for("all to be well", all_is_well, _SECONDS_TO_SETTLE)
    return problems


class _Progress:
    def __init__(self, site, samples, writers):
        self._site, self._samples, self._writers = site, samples, writers
        self._since = to_datetime(samples.times[HISTORY_STEPS - 1])

    def _newest(self):
        """The time of each series' last point."""
        query = "SELECT max(time) FROM offbeat.series s, offbeat.points(s.id, %s, 'infinity') GROUP BY id ORDER BY id"
        newest = [moment for (moment,) in self._site.sql(query, self._since)]
        if len(newest) == HOSTS:
            self._since = min(newest)
        return newest

    def is_complete(self):
        allowed = self._writers.allowed_steps
        is_sent = len(self._writers.acknowledged) == HOSTS * (allowed - HISTORY_STEPS)
        return is_sent and self._newest() == [to_datetime(self._samples.times[allowed - 1])] * HOSTS

    def await_more(self):
        """Until something is scored again. Not everything, so that a fault may strike during the last one's repair."""
        before = wait_for("Postgres", self._newest)
        wait_for("scoring to go on", lambda: self._newest() != before or self.is_complete())
