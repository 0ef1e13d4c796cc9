"""Prometheus selectors, such as `orders{country=~"DE|AT"}`: the one way to name a set of series."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass

from offbeat.errors import OffbeatError

METRIC_LABEL = "__name__"

_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`"""
_BARE = r"""[^\s{}=!~,"'`]+"""
_SELECTOR = re.compile(rf"\s*({_BARE})?\s*(?:\{{(.*)\}})?\s*", re.DOTALL)
_MATCHER = re.compile(rf"\s*({_BARE}|{_QUOTED})\s*(?:(=~|!~|!=|=)\s*({_QUOTED}))?\s*(?:,\s*|$)")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "\\": "\\", '"': '"', "'": "'"}


@dataclass(frozen=True)
class Matcher:
    label: str
    wanted: str | re.Pattern[str]
    negated: bool = False

    def accepts(self, text: str) -> bool:
        found = text == self.wanted if isinstance(self.wanted, str) else self.wanted.fullmatch(text) is not None
        return found != self.negated


@dataclass(frozen=True)
class Selector:
    """With no matchers, it selects everything."""

    matchers: tuple[Matcher, ...] = ()

    def matches(self, metric: str, labels: Mapping[str, str]) -> bool:
        return all(m.accepts(metric if m.label == METRIC_LABEL else labels.get(m.label, "")) for m in self.matchers)

    @property
    def metric(self) -> str | None:
        """The one metric that it can select, if it names one."""
        exact = (m.wanted for m in self.matchers if m.label == METRIC_LABEL and not m.negated)
        return next((wanted for wanted in exact if isinstance(wanted, str)), None)


def parse_selector(text: str) -> Selector:
    """
    >>> parse_selector('orders{country=~"DE|AT", shop!="test"}').matches("orders", {"country": "AT"})
    True
    """
    whole = _SELECTOR.fullmatch(text)
    if not whole or not text.strip():
        raise OffbeatError(f'{text!r} is not a selector such as orders{{country="DE"}}')
    matchers = [Matcher(METRIC_LABEL, whole[1])] if whole[1] else []
    rest = (whole[2] or "").strip()
    while rest:
        part = _MATCHER.match(rest)
        if not part or not (part[2] or re.fullmatch(_QUOTED, part[1])):
            raise OffbeatError(f'selector {text!r}: expected label="value" at {rest!r}')
        try:
            matchers.append(_matcher(*part.groups()))
        except re.error as error:
            raise OffbeatError(f"selector {text!r}: bad regular expression: {error}") from error
        rest = rest[part.end() :]
    return Selector(tuple(matchers))


def series_name(metric: str, labels: Mapping[str, str]) -> str:
    """The selector that names one series. Quoting keeps it on one line, whatever the labels hold.

    >>> print(series_name("orders", {"shop": 'the "big" one', "country": "DE"}))
    orders{country="DE", shop="the \\"big\\" one"}
    """
    parts = [f"{label if _is_bare(label) else _quote(label)}={_quote(labels[label])}" for label in sorted(labels)]
    if not _is_bare(metric):
        metric, parts = "", [_quote(metric), *parts]
    return f"{metric}{{{', '.join(parts)}}}" if parts else metric


def _matcher(label: str, operator: str | None, quoted: str | None) -> Matcher:
    if operator is None or quoted is None:
        return Matcher(METRIC_LABEL, _unquote(label))
    wanted = _unquote(quoted)
    return Matcher(_unquote(label), re.compile(wanted, re.DOTALL) if "~" in operator else wanted, "!" in operator)


def _is_bare(name: str) -> bool:
    return name.isprintable() and re.fullmatch(_BARE, name) is not None


def _quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _unquote(text: str) -> str:
    if text[0] == "`":
        return text[1:-1]
    if text[0] in "\"'":
        return re.sub(r"\\(?:u([0-9a-fA-F]{4})|(.))", _unescape, text[1:-1])
    return text


def _unescape(escape: re.Match[str]) -> str:
    return chr(int(escape[1], 16)) if escape[1] else _ESCAPES.get(escape[2], escape[0])
