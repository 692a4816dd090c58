"""Half-open intervals of addresses or positions, in columns."""

from typing import NamedTuple

import numpy as np

from profgen.base.arrays import U64, Addresses, Flags, Indices, as_addresses
from profgen.base.searching import counts_below


def interval_at(starts: Addresses, ends: Addresses, addresses: Addresses) -> Indices:
    """The interval with the greatest start up to each address if it covers that, else -1."""
    found = counts_below(as_addresses(starts), as_addresses(addresses), or_equal=True)
    found -= 1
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


def spanning(size: int, firsts: Indices, stops: Indices, counts: U64) -> U64:
    """For each of `size` positions, the sum of the counts of the [first, stop) that hold it."""
    steps = np.zeros(size + 1, np.uint64)
    np.add.at(steps, firsts, counts)
    np.subtract.at(steps, stops, counts)
    return np.cumsum(steps[:-1])


def union(starts: Addresses, ends: Addresses) -> tuple[Addresses, Addresses]:
    """What the intervals cover, as ascending ones that do not touch."""
    wide = starts < ends
    starts, ends = np.sort(starts[wide]), np.sort(ends[wide])
    joined = np.flatnonzero(starts[1:] <= ends[:-1])
    return np.delete(starts, joined + 1), np.delete(ends, joined)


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
