"""Array types, and the few interval operations that the whole package uses."""

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Addresses: TypeAlias = NDArray[np.uint64]
Indices: TypeAlias = NDArray[np.intp]
Flags: TypeAlias = NDArray[np.bool_]
Rows: TypeAlias = NDArray[np.void]
Bytes: TypeAlias = bytes | memoryview
Number = TypeVar("Number", bound=np.generic)


def as_addresses(values: object) -> Addresses:
    return np.ascontiguousarray(values, np.uint64)


def distinct(values: NDArray[Number]) -> NDArray[Number]:
    """Ascending. np.unique would hash them, and import numpy.ma, which takes longer than this."""
    ordered = np.sort(values)
    return np.delete(ordered, np.flatnonzero(ordered[1:] == ordered[:-1]))


def among(values: NDArray[Number], candidates: NDArray[Number]) -> Flags:
    """np.isin, without its call of np.unique."""
    ordered = np.sort(candidates)
    return np.searchsorted(ordered, values, "right") > np.searchsorted(ordered, values)


def interval_at(starts: Addresses, ends: Addresses, addresses: Addresses) -> Indices:
    """The interval with the greatest start up to each address if it covers that, else -1."""
    found = np.searchsorted(starts, addresses, side="right") - 1
    if len(starts):
        found[addresses >= ends[found]] = -1
    return found


def covered(size: int, firsts: Indices, stops: Indices) -> Flags:
    """Which of `size` positions lie in any [first, stop)."""
    wide = firsts < stops
    steps = np.zeros(size + 1, np.int32)
    np.add.at(steps, firsts[wide], np.int32(1))
    np.add.at(steps, stops[wide], np.int32(-1))
    return np.cumsum(steps[:-1], dtype=np.int32) > 0


def groups(keys: Indices) -> Iterator[tuple[int, Indices]]:
    """Each distinct key but -1, ascending, with the positions that hold it."""
    order = np.argsort(keys, kind="stable")
    for positions in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
        if len(positions) and keys[positions[0]] >= 0:
            yield int(keys[positions[0]]), positions


class IntervalMap(NamedTuple):
    """Half-open intervals, ascending by start, each with an owner."""

    starts: Addresses
    ends: Addresses
    owners: Indices

    def owners_at(self, addresses: Addresses) -> Indices:
        """-1 where no interval covers the address."""
        found = interval_at(self.starts, self.ends, addresses)
        inside = found >= 0
        found[inside] = self.owners[found[inside]]
        return found
