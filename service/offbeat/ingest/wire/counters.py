"""Which series are counters, by their sender's word or by Prometheus' naming convention."""

_MOST_BYTES = 2**30  # About two million series of ordinary length.
_BYTES_AN_ENTRY = 200
_MOST_NAMES = 200_000
_MOST_NAME_CHARACTERS = 500
_PARTS = ("_count", "_sum", "_bucket")


class Counters:
    def __init__(self) -> None:
        self.keys: set[bytes] = set()
        self._by_name: dict[str, list[bytes]] = {}
        self._declared: dict[str, bool] = {}
        self._bytes = 0

    def forget_if_full(self) -> bool:
        """If it does, the reader must forget its series too, so that those still being sent are noted again."""
        if is_full := self._bytes > _MOST_BYTES:
            self.keys, self._by_name, self._bytes = set(), {}, 0
        return is_full

    def note(self, key: bytes, name: str) -> None:
        """A series that is new to its reader. `name` is the one to which the convention applies."""
        self._bytes += 2 * len(key) + _BYTES_AN_ENTRY  # With the reader's own entry.
        if name not in self._by_name:
            self._by_name[name] = []
            for part in _family(name):
                self._judge(part)
        self._by_name[name].append(key)
        if self._is_counter(name):
            self.keys.add(key)

    def declare(self, name: str, is_counter: bool) -> None:
        """The sender's word on a type, which outranks the name, and may come before or after the samples."""
        if self._declared.get(name) != is_counter and len(name) <= _MOST_NAME_CHARACTERS:
            if len(self._declared) >= _MOST_NAMES:
                self._declared.clear()
            self._declared[name] = is_counter
            self._judge(name)

    def _judge(self, name: str) -> None:
        change = self.keys.update if self._is_counter(name) else self.keys.difference_update
        change(self._by_name.get(name, ()))

    def _is_counter(self, name: str) -> bool:
        if name in self._declared:
            return self._declared[name]
        # The parts of a histogram or summary come together. Alone, `queue_count` is far more often a level.
        return name.endswith("_total") or sum(part in self._by_name for part in _family(name)) > 1


def _family(name: str) -> list[str]:
    """
    >>> _family("wait_sum"), _family("wait")
    (['wait_count', 'wait_sum', 'wait_bucket'], [])
    """
    return [name.rpartition("_")[0] + part for part in _PARTS] if name.endswith(_PARTS) else []
