"""Array types, and grouping and expanding columns of numbers."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from profgen.base.radix import sorted_by_bits

U64: TypeAlias = NDArray[np.uint64]
Addresses: TypeAlias = U64
Indices: TypeAlias = NDArray[np.intp]
Flags: TypeAlias = NDArray[np.bool_]
Column: TypeAlias = NDArray[Any]
Rows: TypeAlias = NDArray[np.void]
Bytes: TypeAlias = bytes | memoryview
Number = TypeVar("Number", bound=np.generic)
Item = TypeVar("Item", bound=Hashable)
Columns = TypeVar("Columns", bound=tuple[Any, ...])

FEW = 500  # numbers, which numpy sorts fastest


def as_addresses(values: object) -> Addresses:
    return np.ascontiguousarray(values, np.uint64)


def exact_sum(counts: U64) -> int:
    """The sum, also where it passes 64 bits."""
    low, high = (np.ascontiguousarray(counts).view(np.uint32)[half::2] for half in (0, 1))
    return int(low.sum(dtype=np.uint64)) + (int(high.sum(dtype=np.uint64)) << 32)


def ascending(values: NDArray[Number]) -> NDArray[Number]:
    """np.sort, but for integers up to four times as fast."""
    if len(values) < FEW or values.dtype.kind not in "iu":
        return np.sort(values)
    least = values.min().astype(np.uint64)
    found: NDArray[Number] = sorted_by_bits(values.astype(np.uint64) - least, 0) + least
    return found.astype(values.dtype, copy=False)


def distinct(values: NDArray[Number]) -> NDArray[Number]:
    """Ascending. np.unique would hash them, and import numpy.ma, which takes longer than this."""
    ordered = ascending(values)
    return np.delete(ordered, np.flatnonzero(ordered[1:] == ordered[:-1]))


def among(values: NDArray[Number], candidates: NDArray[Number]) -> Flags:
    """np.isin, without its call of np.unique."""
    ordered = ascending(candidates)
    return np.searchsorted(ordered, values, "right") > np.searchsorted(ordered, values)


def groups(keys: Indices) -> Iterator[tuple[int, Indices]]:
    """Each distinct key but -1, ascending, with the positions that hold it."""
    order = ordered([keys])
    for positions in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
        if len(positions) and keys[positions[0]] >= 0:
            yield int(keys[positions[0]]), positions


def group(keys: Sequence[Column]) -> tuple[list[Column], Indices]:
    """The distinct rows of `keys` in ascending order, and for each row which of them it is."""
    firsts, groups = grouped(keys)
    return [key[firsts] for key in keys], groups


def grouped(keys: Sequence[Column]) -> tuple[Indices, Indices]:
    """As `group`, but each distinct row is given by the index of its first occurrence."""
    order, is_first = _sort(keys)
    groups = np.empty(len(order), np.intp)
    groups[order] = np.cumsum(is_first) - 1
    return order[is_first], groups


def reduce_by(keys: Sequence[Column], counts: U64, how: np.ufunc = np.add) -> list[Column]:
    """The distinct rows of `keys` in ascending order, then the sum (or `how`) of their counts."""
    order, is_first = _sort(keys)
    starts = np.flatnonzero(is_first)
    return [*(key[order[starts]] for key in keys), how.reduceat(counts[order], starts)]


def ordered(keys: Sequence[Column]) -> Indices:
    """The indices that sort the rows of `keys`, stably."""
    return _sort(keys)[0]


def runs(column: Column) -> list[Column]:
    """For each run of equal values: the value, where it starts and where it stops."""
    starts = np.flatnonzero(_differs(column))
    return [column[starts], starts, np.append(starts, len(column))[1:]]


def _differs(column: Column) -> NDArray[np.bool_]:
    """Whether each value differs from the one before it. The first does."""
    result = np.ones(len(column), bool)
    np.not_equal(column[1:], column[:-1], out=result[1:])
    return result


def _sort(keys: Sequence[Column]) -> tuple[Indices, NDArray[np.bool_]]:
    """The order of the rows, and which of them, so ordered, differ from the one before.

    Sorting plain numbers is ten times as fast as np.lexsort, so each row is packed into one number
    with its index. Keys that are too wide for that are sorted in parts, from the last to the first.
    """
    size = len(keys[0])
    index_bits = size.bit_length()
    order = None
    for packed in _packed_parts(keys, 64 - index_bits):
        packed = packed if order is None else packed[order]
        packed <<= index_bits
        packed |= np.arange(size, dtype=np.uint64)
        if (packed[1:] < packed[:-1]).any():
            packed = sorted_by_bits(packed, index_bits)
        is_first = _differs(packed >> index_bits) if order is None else None
        packed &= (1 << index_bits) - 1
        order = packed.view(np.intp) if order is None else order[packed.view(np.intp)]
    assert order is not None
    if is_first is None:
        is_first = np.logical_or.reduce([_differs(key[order]) for key in keys])
    return order, is_first


def _packed_parts(keys: Sequence[Column], width: int) -> Iterator[Column]:
    """The bits in which the rows differ, `width` at a time, the least significant first."""
    packed, used = np.zeros(len(keys[0]), np.uint64), 0
    for key in reversed(keys if len(packed) else ()):
        rest = key.astype(np.uint64)
        rest -= key.min().astype(np.uint64)
        bits = int(rest.max()).bit_length()
        while used + bits > width:
            yield packed | (rest & (1 << width - used) - 1) << used
            rest >>= width - used
            packed, bits, used = np.zeros_like(packed), used + bits - width, 0
        rest <<= used
        packed |= rest
        used += bits
        del rest
    yield packed


def positions_of(wanted: Sequence[Column], keys: Sequence[Column]) -> Indices:
    """For each row of `wanted`, the row of `keys` that equals it, or -1."""
    _, numbers = grouped([np.concatenate(pair) for pair in zip(keys, wanted, strict=True)])
    positions = np.full(len(numbers), -1, np.intp)
    positions[numbers[: len(keys[0])]] = np.arange(len(keys[0]))
    return positions[numbers[len(keys[0]) :]]


def starts_of(numbers: Indices, size: int) -> Indices:
    """Where each number below `size` starts once `numbers` are sorted, and then their end."""
    return np.append(0, np.cumsum(np.bincount(numbers, minlength=size)))


def numbered(items: Sequence[Item]) -> tuple[list[Item], Indices]:
    """The distinct items in the order of first appearance, and for each item which it is."""
    return numbered_after([], items)


def numbered_after(known: list[Item], items: Sequence[Item]) -> tuple[list[Item], Indices]:
    """As `numbered`, but the list starts with the distinct items that are `known`."""
    numbers = dict(zip(known, range(len(known)), strict=True))
    found = np.array([numbers.setdefault(item, len(numbers)) for item in items], np.intp)
    return list(numbers), found


def sorted_ranks(items: Sequence[str] | Sequence[bytes] | Sequence[int]) -> Indices:
    """Where each item comes once they are sorted."""
    ranks = np.empty(len(items), np.intp)
    ranks[sorted(range(len(items)), key=items.__getitem__)] = np.arange(len(items))
    return ranks


def take_rows(table: Columns, chosen: Column | slice) -> Columns:
    """These rows of a named tuple of columns."""
    return type(table)(*(column[chosen] for column in table))


def join_rows(*tables: Columns) -> Columns:
    """The rows of named tuples of columns, one after another."""
    return type(tables[0])(*map(np.concatenate, zip(*tables, strict=True)))


def rows(columns: Iterable[Column]) -> zip[tuple[Any, ...]]:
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
