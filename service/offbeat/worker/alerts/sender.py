"""Delivering the outbox: at least once, in order for each incident, with a thread for each channel."""

import logging
import threading
from concurrent.futures import Future, ThreadPoolExecutor

import httpx
from sqlalchemy import Engine

from offbeat.alerts.notice import DeliveryError, Notice, RetryLaterError
from offbeat.alerts.webhook import send_webhook
from offbeat.settings import Settings
from offbeat.store.database import transaction
from offbeat.store.leases import Leases, fence

LOG_CHANNEL = "log"

_AT_ONCE = 500
_LONGEST_WAIT_SECONDS = 60
_REFUSED_WAIT_SECONDS = 300

log = logging.getLogger(__name__)


class Sender:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._client = httpx.Client()
        self._threads = ThreadPoolExecutor(32, "deliver")
        self._rounds: dict[str, Future[None]] = {}
        self._closing = threading.Event()
        self._settings: Settings | None = None

    def start_round(self, settings: Settings, lease: Leases) -> None:
        """Route new transitions, and set each channel that has something due to work on it."""
        for channel in [channel for channel, future in self._rounds.items() if future.done()]:
            self._rounds.pop(channel).result()
        with transaction(self._engine) as tx:
            if settings is not self._settings:  # Perhaps someone has just fixed a channel.
                tx.run("retry_deliveries_now")
            while unrouted := tx.rows("take_unrouted", most=_AT_ONCE):
                fence(tx, lease)
                routes = [(row.id, name) for row in unrouted for name in _route(settings, row.metric, row.labels)]
                tx.run("add_deliveries", ids=[id_ for id_, _ in routes], channels=[name for _, name in routes])
            due = [row.channel for row in tx.rows("list_due_channels")]
        self._settings = settings
        for channel in set(due) - self._rounds.keys():
            self._rounds[channel] = self._threads.submit(self._empty, settings, lease, channel)

    def finish_round(self) -> None:
        while self._rounds:
            self._rounds.popitem()[1].result()

    def close(self) -> None:
        self._closing.set()
        self._threads.shutdown()
        self._client.close()

    def _empty(self, settings: Settings, lease: Leases, channel: str) -> None:
        """Send until nothing is due, or the channel proves to be down."""
        while notices := self._due(channel):
            for notice in notices:
                with transaction(self._engine) as tx:
                    fence(tx, lease)
                if self._closing.is_set() or isinstance(self._attempt(settings, channel, notice), RetryLaterError):
                    return

    def _due(self, channel: str) -> list[Notice]:
        with transaction(self._engine) as tx:
            return [Notice(**row._asdict()) for row in tx.rows("list_due_deliveries", channel=channel, most=_AT_ONCE)]

    def _attempt(self, settings: Settings, channel: str, notice: Notice) -> DeliveryError | None:
        # A channel that has left the settings has no URL, and what it was owed goes to the log.
        url = next((known.url for known in settings.channels if known.name == channel), None)
        try:
            if url:
                send_webhook(self._client, url, notice, channel, settings.link_base)
        except DeliveryError as error:
            backoff = min(2**notice.attempts, _LONGEST_WAIT_SECONDS)
            wait = backoff if isinstance(error, RetryLaterError) else _REFUSED_WAIT_SECONDS
            log.warning("%s did not take incident %d (%s); next try in %d s", channel, notice.incident_id, error, wait)
            with transaction(self._engine) as tx:
                tx.run("mark_failed", id=notice.id, channel=channel, error=str(error), wait_seconds=wait)
            return error
        log.log(logging.INFO if url else logging.WARNING, "%s -> %s: %s", notice.status, channel, notice.text)
        with transaction(self._engine) as tx:
            tx.run("mark_delivered", id=notice.id, channel=channel)
        return None


def _route(settings: Settings, metric: str, labels: dict[str, str]) -> list[str]:
    return [channel.name for channel in settings.channels if channel.selector.matches(metric, labels)] or [LOG_CHANNEL]
