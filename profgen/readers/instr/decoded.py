"""Files of one binary repeat their names and records, so these are decoded only once."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeVar

MAX_REMEMBERED_RECORDS = 200_000

T = TypeVar("T")


class _Entry(NamedTuple):
    table: bytes | bytearray
    records: int
    result: Any


class Decoded:
    """Remembers the results of decoding, for as many files as a bounded memory allows."""

    def __init__(self) -> None:
        self._entries: dict[Hashable, _Entry] = {}  # the least recently used first
        self._records = 0
        self._in_use: set[Hashable] = set()

    def find(
        self, key: Hashable, table: bytes | bytearray, records: int, decode: Callable[[], T]
    ) -> T:
        """`key` and `table` are all that decoding looks at. The table is compared, not hashed."""
        entry = self._entries.get(key)
        if entry is None or entry.table != table:
            entry = _Entry(table, records, decode())
        self._forget(key)
        self._entries[key] = entry
        self._records += records
        self._in_use.add(key)
        result: T = entry.result
        return result

    def end_file(self) -> None:
        """What this file used stays, however large it is."""
        while self._records > MAX_REMEMBERED_RECORDS:
            oldest = next(iter(self._entries))
            if oldest in self._in_use:
                break
            self._forget(oldest)
        self._in_use.clear()

    def _forget(self, key: Hashable) -> None:
        if key in self._entries:
            self._records -= self._entries.pop(key).records
