"""Delivering messages: at least once, in order for each problem, with a thread of execution for each channel."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

import httpx
from sqlalchemy import Engine

from offbeat.alerts.channels import PAUSE_SECONDS, Envelope, send
from offbeat.alerts.channels.alertmanager import RESEND_EVERY
from offbeat.alerts.chart import draw_chart, read_chart_points
from offbeat.alerts.message import Alert, DeliveryError, Message, RetryLaterError, ThrottledError, UnwantedError
from offbeat.settings import Settings
from offbeat.settings.alerting import LOG, channel_named
from offbeat.store.database import Transaction, explain, transaction
from offbeat.store.leases import Leases, fence
from offbeat.store.series import read_series
from offbeat.units import DAY, FAR_PAST, HOUR, SECOND
from offbeat.worker.alerts.queueing import queue_due_messages, queue_resend
from offbeat.worker.alerts.routing import route_outbox
from offbeat.worker.faults import Quarantine
from offbeat.worker.policies import policy_of

_REVIEW_EVERY = 3 * SECOND
_KEEP_THREADS_FOR = 30 * DAY
_LONGEST_WAIT_SECONDS = 30
_REFUSED_WAIT_SECONDS = 300
_REFUSALS_TO_GIVE_UP = 3
_STRIKES_TO_GIVE_UP = 5  # Many, since a channel that fails at random is no reason.

log = logging.getLogger(__name__)


class Sender:
    def __init__(self, engine: Engine, clock: Callable[[Transaction], int] = lambda tx: tx.now) -> None:
        self._engine, self._clock = engine, clock
        self._client = httpx.Client()
        self._threads = ThreadPoolExecutor(64, "deliver")
        self._rounds: dict[str, Future[None]] = {}
        self._closing = threading.Event()
        self._quarantine = Quarantine()
        self._settings: Settings | None = None
        self._done_at: dict[str, int] = {}

    def start_round(self, settings: Settings, lease: Leases, *, hurried: bool = False) -> bool:
        """Queue what is due, and set each channel that has something to send to work on it. True if more has come."""
        for name in [name for name, future in self._rounds.items() if future.done()]:
            self._rounds.pop(name).result()
        with transaction(self._engine) as tx:
            now = self._clock(tx)
            if settings is not self._settings:  # Perhaps someone has just fixed a channel.
                tx.run("retry_deliveries_now")
            review = self._is_time_to("review", _REVIEW_EVERY, now)
            if review or tx.row("has_unrouted").answer:
                fence(tx, lease)
                route_outbox(tx, settings, now, review=review)
                queue_due_messages(tx, settings, now, self._quarantine, hurried=hurried)
                self._do_chores(tx, settings, now)
            due = {row.channel for row in tx.rows("list_waiting_channels", now=now) if row.is_due}
            has_more = bool(tx.row("has_unrouted").answer)
        self._settings = settings
        for name in due - self._rounds.keys():
            self._rounds[name] = self._threads.submit(self._empty, settings, lease, name)
        return has_more

    def finish_round(self) -> None:
        while self._rounds:
            self._rounds.popitem()[1].result()

    def close(self) -> None:
        self._closing.set()
        self._threads.shutdown()
        self._client.close()

    def _is_time_to(self, chore: str, every: int, now: int) -> bool:
        if is_time := abs(now - self._done_at.get(chore, FAR_PAST)) >= every:
            self._done_at[chore] = now
        return is_time

    def _do_chores(self, tx: Transaction, settings: Settings, now: int) -> None:
        if self._is_time_to("forget", HOUR, now):
            tx.run("forget_old_threads", before=now - _KEEP_THREADS_FOR)
        for name in [channel.name for channel in settings.channels if channel.groups_by_itself]:
            if (
                self._is_time_to(f"resend to {name}", RESEND_EVERY, now)
                and not tx.row("has_resend", channel=name).answer
            ):
                queue_resend(tx, settings, name, now)

    def _empty(self, settings: Settings, lease: Leases, name: str) -> None:
        """Send until nothing is due, or the channel proves to be down."""
        pause_seconds = 0.0
        while True:
            with transaction(self._engine) as tx:
                fence(tx, lease)
                now = self._clock(tx)
                delivery = tx.row("read_next_delivery", channel=name, now=now)
            if not delivery or not delivery.is_due or self._closing.wait(pause_seconds):
                return
            self._attempt(settings, name, delivery, now)
            pause_seconds = PAUSE_SECONDS.get(channel_named(settings.channels, name).kind, 0)

    def _attempt(self, settings: Settings, name: str, delivery: Any, now: int) -> None:
        channel, message = channel_named(settings.channels, name), Message.from_stored(delivery.message)
        chart = partial(self._chart, settings, message.alerts[0])
        link_base, tries = settings.link_base, delivery.attempts
        try:
            if channel is not LOG:
                send(Envelope(channel, message, delivery.id, link_base, now, self._client, chart, tries))
        except UnwantedError as error:
            log.error("%s refuses %d alert(s) (%s) while it takes others", name, len(error.alerts), error)
            for alert in error.alerts if message.thread else ():
                log.warning("%s -> log: %s", alert.status, alert.text)
            with transaction(self._engine) as tx:
                tx.run("finish_delivery", id=delivery.id, now=now, error=str(error))
            return
        except DeliveryError as error:
            self._record_failure(name, delivery, message, error)
            return
        if channel is LOG:
            _log_whole(message)
        elif message.thread:  # Not a re-send, which comes every minute.
            log.info("%s -> %s: %s", message.news, name, message.title)
        with transaction(self._engine) as tx:
            tx.run("finish_delivery", id=delivery.id, now=now, error=None)
            tx.run("repeat_last_word", id=delivery.id)

    def _record_failure(self, name: str, delivery: Any, message: Message, error: DeliveryError) -> None:
        wait_seconds, refused = _REFUSED_WAIT_SECONDS, True
        if isinstance(error, RetryLaterError):
            wait_seconds, refused = max(min(2**delivery.attempts, _LONGEST_WAIT_SECONDS), error.after_seconds), False
        with transaction(self._engine) as tx:
            tx.run("repeat_last_word", id=delivery.id)  # A message that timed out may have arrived.
            now, since = self._clock(tx), tx.row("read_taken_since", id=delivery.id)
            strikes = delivery.strikes + (since.last_try and not isinstance(error, ThrottledError))
            is_refused_alone = refused and delivery.refused and since.first_try
            if strikes >= _STRIKES_TO_GIVE_UP or (is_refused_alone and delivery.attempts + 1 >= _REFUSALS_TO_GIVE_UP):
                log.error("%s keeps refusing message %d (%s) while it takes others", name, delivery.id, error)
                _log_whole(message)
                tx.run("finish_delivery", id=delivery.id, now=now, error=str(error))
            else:
                log.warning("%s did not take message %d (%s); next try in %d s", name, delivery.id, error, wait_seconds)
                times = {"now": now, "retry_at": now + wait_seconds * SECOND}
                tx.run("fail_delivery", id=delivery.id, error=str(error), refused=refused, strikes=strikes, **times)

    def _chart(self, settings: Settings, alert: Alert) -> bytes | None:
        try:
            with transaction(self._engine) as tx:
                points = read_chart_points(tx, alert.series_id, alert.started_at)
                zone = policy_of(settings, read_series(tx, [alert.series_id])[alert.series_id]).rule.timezone
            return draw_chart(points, zone) if len(points) > 1 else None
        except Exception as error:
            log.warning("an e-mail goes without its chart: %s", explain(error))
            return None


def _log_whole(message: Message) -> None:
    log.warning("%s -> log: %s", message.news, message.text.replace("\n", " "))
