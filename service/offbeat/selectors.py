"""Prometheus selectors, such as `orders{country=~"DE|AT"}`: the one way to name a set of series."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import re2

from offbeat.errors import OffbeatError

METRIC_LABEL = "__name__"
MOST_CHARACTERS = 32_768  # Room for the name of any series, with every character escaped.
MOST_MATCHERS = 256
MOST_PATTERN_STEPS = 10_000  # Instructions of RE2's, in all. Matching takes at most these times the text's length.

_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`"""
_BARE = r"""[^\s{}=!~,"'`]+"""
_SELECTOR = re.compile(rf"\s*+({_BARE})?+\s*+(?:\{{(.*)\}})?\s*+", re.DOTALL)
_MATCHER = re.compile(rf"\s*+({_BARE}|{_QUOTED})\s*+(?:(=~|!~|!=|=)\s*+({_QUOTED}))?\s*+(?:,\s*+|$)")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "\\": "\\", '"': '"', "'": "'"}


@dataclass(frozen=True)
class Pattern:
    """In RE2, as in Prometheus. Python's `re` backtracks, so one pattern in a silence could stall every alert."""

    text: str
    compiled: Any = field(compare=False, repr=False)

    @classmethod
    def of(cls, text: str) -> "Pattern":
        options = re2.Options()
        options.dot_nl, options.never_capture, options.log_errors, options.max_mem = True, True, False, 1 << 20
        try:
            return cls(text, re2.compile(text.encode(), options))
        except re2.error as error:
            raise OffbeatError(f"bad regular expression: {_shown(error.args[0].decode(errors='replace'))}") from error

    def covers(self, text: str) -> bool:
        return self.compiled.fullmatch(text.encode(errors="replace")) is not None


@dataclass(frozen=True)
class Matcher:
    label: str
    wanted: str | Pattern
    negated: bool = False

    def accepts(self, text: str) -> bool:
        return (text == self.wanted if isinstance(self.wanted, str) else self.wanted.covers(text)) != self.negated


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
    if len(text) > MOST_CHARACTERS:
        raise OffbeatError(f"a selector may have at most {MOST_CHARACTERS:,} characters")
    whole = _SELECTOR.fullmatch(text)
    if not whole or not text.strip():
        raise OffbeatError(f'{_shown(text)} is not a selector such as orders{{country="DE"}}')
    try:
        metric = [Matcher(METRIC_LABEL, _unquote(whole[1]))] if whole[1] else []
        return Selector((*metric, *_matchers((whole[2] or "").strip())))
    except OffbeatError as error:
        raise OffbeatError(f"selector {_shown(text)}: {error}") from error


def series_name(metric: str, labels: Mapping[str, str]) -> str:
    """The selector that names one series. Quoting keeps it on one line, whatever the labels hold.

    >>> print(series_name("orders", {"shop": 'the "big" one', "country": "DE"}))
    orders{country="DE", shop="the \\"big\\" one"}
    """
    parts = [f"{label if _is_bare(label) else _quote(label)}={_quote(labels[label])}" for label in sorted(labels)]
    if not _is_bare(metric):
        metric, parts = "", [_quote(metric), *parts]
    return f"{metric}{{{', '.join(parts)}}}" if parts else metric


def _matchers(rest: str) -> list[Matcher]:
    matchers, steps = [], 0
    while rest:
        part = _MATCHER.match(rest)
        if not part or not (part[2] or re.fullmatch(_QUOTED, part[1])):
            raise OffbeatError(f'expected label="value" at {_shown(rest)}')
        matchers.append(matcher := _matcher(*part.groups()))
        steps += 0 if isinstance(matcher.wanted, str) else matcher.wanted.compiled.programsize
        if len(matchers) > MOST_MATCHERS:
            raise OffbeatError(f"it may have at most {MOST_MATCHERS} matchers")
        if steps > MOST_PATTERN_STEPS:
            raise OffbeatError(f"its regular expressions may take at most {MOST_PATTERN_STEPS:,} steps a character")
        rest = rest[part.end() :]
    return matchers


def _matcher(label: str, operator: str | None, quoted: str | None) -> Matcher:
    if operator is None or quoted is None:
        return Matcher(METRIC_LABEL, _unquote(label))
    wanted = _unquote(quoted)
    return Matcher(_unquote(label), Pattern.of(wanted) if "~" in operator else wanted, "!" in operator)


def _is_bare(name: str) -> bool:
    return name.isprintable() and re.fullmatch(_BARE, name) is not None


def _shown(text: str) -> str:
    return repr(text if len(text) <= 200 else f"{text[:200]}…")


def _quote(text: str) -> str:
    quoted = json.dumps(text, ensure_ascii=False)
    if quoted.isprintable():
        return quoted
    # JSON leaves some characters as they are that end a line or steer a terminal.
    return "".join(letter if letter.isprintable() else _escaped(ord(letter)) for letter in quoted)


def _escaped(code: int) -> str:
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"


def _unquote(text: str) -> str:
    if text[0] == "`":
        text = text[1:-1]
    elif text[0] in "\"'":
        text = re.sub(r"\\(?:(u[0-9a-fA-F]{4}|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4})|(.))", _unescape, text[1:-1])
    if re.search("[\0\ud800-\udfff]", text):
        raise OffbeatError("no series has a NUL, or text that is not Unicode, in its name")
    return text


def _unescape(escape: re.Match[str]) -> str:
    return chr(int(escape[1][1:], 16)) if escape[1] else _ESCAPES.get(escape[2], escape[0])
