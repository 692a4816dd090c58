"""Address ranges with many values each."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Generic, TypeVar

from intervaltree import IntervalTree

Value = TypeVar("Value")


class RangeMap(Generic[Value]):
    """Thousands of programs share one range, so each range is in the tree only once."""

    def __init__(self) -> None:
        self._tree = IntervalTree()
        self._values: dict[tuple[int, int], dict[Value, None]] = {}

    def __bool__(self) -> bool:
        return bool(self._values)

    def add(self, start: int, end: int, value: Value) -> None:
        if start >= end:
            return
        if (start, end) not in self._values:
            self._tree.addi(start, end)
            self._values[start, end] = {}
        self._values[start, end][value] = None

    def overlapping(self, start: int, end: int) -> Iterator[Value]:
        for interval in self._tree.overlap(start, end):
            yield from self._values[interval.begin, interval.end]
