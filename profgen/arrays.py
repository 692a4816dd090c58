"""Grouping and expanding columns of numbers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

U64 = NDArray[np.uint64]
Indices = NDArray[np.intp]
Column = NDArray[Any]


def group(keys: Sequence[Column]) -> tuple[list[Column], Indices]:
    """The distinct rows of `keys` in ascending order, and for each row which of them it is."""
    order = np.lexsort(keys[::-1])
    is_first = np.zeros(len(order), bool)
    is_first[:1] = True
    for key in keys:
        ordered = key[order]
        is_first[1:] |= ordered[1:] != ordered[:-1]
    groups = np.empty(len(order), np.intp)
    groups[order] = np.cumsum(is_first) - 1
    return [key[order[is_first]] for key in keys], groups


def reduce_by(keys: Sequence[Column], counts: U64, how: np.ufunc = np.add) -> list[Column]:
    """The distinct rows of `keys` in ascending order, then the sum (or `how`) of their counts."""
    distinct, groups = group(keys)
    result = np.zeros(len(distinct[0]), np.uint64)
    how.at(result, groups, counts)
    return [*distinct, result]


def rows(columns: Sequence[Column]) -> zip[tuple[Any, ...]]:
    """Row by row, as Python numbers."""
    return zip(*(column.tolist() for column in columns), strict=True)


def expand(starts: Indices, stops: Indices) -> tuple[Indices, Indices]:
    """All members of the half-open intervals: which interval each is from, and its value."""
    lengths = np.maximum(stops - starts, 0)
    owners = np.repeat(np.arange(len(lengths)), lengths)
    return owners, np.arange(len(owners)) + (starts - np.cumsum(lengths) + lengths)[owners]


def within(addresses: U64, firsts: U64, lasts: U64) -> tuple[Indices, Indices]:
    """The slice of the sorted `addresses` that each inclusive range covers."""
    starts = np.searchsorted(addresses, firsts)
    return starts, np.maximum(np.searchsorted(addresses, lasts, "right"), starts)
