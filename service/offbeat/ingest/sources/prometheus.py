"""Reading a PromQL query from a server that has Prometheus' HTTP API."""

import json
import ssl
import time
from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import httpx
import numpy as np

from offbeat.ingest.grid import Grid, Times
from offbeat.ingest.sources.reader import (
    NO_SAMPLES,
    Name,
    Reader,
    Samples,
    SourceError,
    TimedOutError,
    TooMuchError,
    without_secrets,
)
from offbeat.ingest.sources.shaping import between, filled
from offbeat.runs import runs
from offbeat.selectors import METRIC_LABEL, series_name
from offbeat.settings.sources import PromQuery, Source
from offbeat.units import FAR_FUTURE, SECOND

_PATH = "/api/v1/query_range"
_MOST_STEPS = 10_000  # Prometheus refuses over 11,000.
_MOST_REPLY_BYTES = 32 * 2**20


class PrometheusReader(Reader):
    """A sample is the query's value at an edge of the grid."""

    is_authoritative = False  # Another replica may answer next time, with gaps of its own.

    def __init__(self, source: Source, query: PromQuery, grid: Grid) -> None:
        super().__init__(source, grid)
        self._query = query
        try:
            url = httpx.URL(source.url)
        except httpx.InvalidURL:
            raise SourceError("url is not valid") from None
        self._url = url.copy_with(path=url.path.rstrip("/").removesuffix(_PATH) + _PATH)
        basic = b64encode(f"{url.username}:{url.password}".encode()).decode() if url.userinfo else None
        tokens = [text.split()[-1] for text in query.headers.values()]
        as_sent = [pair.partition("=")[2] for pair in url.query.decode().split("&")]
        self._secrets = [source.url, url.password or url.username, basic, *url.params.values(), *as_sent, *tokens]

    def due(self, now: int) -> int:
        return self.grid.after(now - self.source.delay)

    def describe(self, start: int, end: int) -> str:
        form = self._form(next(self._even_stretches(self.grid.edges(start, end))))
        return "\n".join([f"POST {_PATH}", *(f"{key}={text}" for key, text in form.items())])

    def read(self, start: int, end: int, first_times: Mapping[Name, int]) -> dict[Name, Samples]:
        gaps, hold_for = self.source.values[0].gaps, self.source.hold_for
        edges = self.grid.edges(start - (hold_for if gaps == "hold" else 0), end)
        parts: dict[Name, list[Samples]] = defaultdict(list, {name: [] for name in first_times})
        with self._client() as client:
            for instants in self._even_stretches(edges):
                for name, samples in self._ask(client, instants).items():
                    parts[name].append(samples)
        found = {}
        for name, own in parts.items():
            joined = Samples(*map(np.concatenate, zip(NO_SAMPLES, *own, strict=True)))
            whole = filled(joined, edges[:-1], gaps, first_times.get(name, FAR_FUTURE), hold_for)
            found[name] = between(whole, start, end)
        return {name: samples for name, samples in found.items() if len(samples.times)}

    def _even_stretches(self, edges: Times) -> Iterator[Times]:
        """A request has one step, which months and changes of clocks do not keep to."""
        for run in runs(np.diff(edges), np.arange(len(edges) - 1) // _MOST_STEPS):
            yield edges[run]

    def _form(self, instants: Times) -> dict[str, str]:
        step = instants[1] - instants[0] if len(instants) > 1 else self.grid.step.micros
        seconds = {"start": instants[0], "end": instants[-1], "step": step}
        form = {"query": self._query.promql, **{key: str(micros // SECOND) for key, micros in seconds.items()}}
        return form | {"timeout": f"{self.source.timeout / SECOND:g}"}

    def _client(self) -> httpx.Client:
        try:
            trust = ssl.create_default_context(cafile=self._query.ca_file)
        except OSError as error:
            raise SourceError(f"ca_file {self._query.ca_file}: {error.strerror}") from None
        return httpx.Client(headers=dict(self._query.headers), verify=trust, timeout=self.source.timeout / SECOND)

    def _ask(self, client: httpx.Client, instants: Times) -> dict[Name, Samples]:
        status, body = self._post(client, self._form(instants))
        try:
            reply = json.loads(body)
            if reply["status"] != "success":
                words = self._safe(f"HTTP {status}: {reply['error']}")
                if reply.get("errorType") == "timeout":
                    raise TimedOutError(words)
                raise TooMuchError(words) if "too many samples" in words else SourceError(words)
            for warning in reply.get("warnings") or ():
                self.warning = self._safe(warning)
                if not warning.startswith("PromQL"):  # Those are about the query. Others mean that data is left out.
                    raise SourceError(f"the answer may be partial: {self.warning}")
            return self._series(reply["data"]["result"], instants)
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
            kind = TimedOutError if status == httpx.codes.GATEWAY_TIMEOUT else SourceError
            reason = httpx.codes.get_reason_phrase(status)
            raise kind(f"HTTP {status} {reason}, and no answer in the form of Prometheus' API") from None

    def _post(self, client: httpx.Client, form: dict[str, str]) -> tuple[int, bytearray]:
        seconds, body = self.source.timeout / SECOND, bytearray()
        deadline = time.monotonic() + seconds
        try:
            with client.stream("POST", self._url, data=form) as response:
                for part in response.iter_bytes():
                    body += part
                    if len(body) > _MOST_REPLY_BYTES:
                        raise TooMuchError("the answer is too large; have the query give fewer series")
                    if time.monotonic() > deadline:
                        raise httpx.ReadTimeout("")
                return response.status_code, body
        except httpx.ReadTimeout:
            raise TimedOutError(f"the query timed out after {seconds:g} s") from None
        except httpx.HTTPError as error:
            raise SourceError(self._safe(f"no answer: {str(error) or type(error).__name__}")) from None

    def _series(self, results: list[Any], instants: Times) -> dict[Name, Samples]:
        found: dict[Name, Samples] = {}
        for result in results:
            if "values" not in result:
                self.warning = "native histograms are left out; ask for histogram_quantile(...) or histogram_count(...)"
                continue
            labels = {label: str(text) for label, text in result["metric"].items() if label != METRIC_LABEL}
            name = Name.of(self.source.metric, {**labels, **self.source.labels})
            if name in found:
                shown = series_name(name.metric, dict(name.labels))
                raise SourceError(self._safe(f"two results would both be {shown}; ask for one metric, or sum them"))
            times = np.array([round(moment * SECOND) for moment, _ in result["values"]], np.int64)
            values = np.array([float(text) for _, text in result["values"]])
            if not np.isin(times, instants).all():
                raise SourceError("the server moves the times asked for; choose a step that it aligns to in UTC")
            is_number = ~np.isnan(values)  # NaN is how PromQL writes 0 of 0.
            found[name] = Samples(times[is_number], values[is_number])
        return found

    def _safe(self, message: str) -> str:
        return without_secrets(message, self._secrets)
