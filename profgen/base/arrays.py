"""Array types, and functions that sort, group and expand tables.

A table is a sequence of columns of equal length. Its rows sort by the first column, then by the
second, and so on.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from profgen.base.numbering import first_occurrences, taken
from profgen.base.searching import counts_below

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


def as_addresses(values: object) -> Addresses:
    return np.ascontiguousarray(values, np.uint64)


def exact_sum(counts: U64) -> int:
    """Adds up the counts without overflowing at 64 bits."""
    low, high = (np.ascontiguousarray(counts).view(np.uint32)[half::2] for half in (0, 1))
    return int(low.sum(dtype=np.uint64)) + (int(high.sum(dtype=np.uint64)) << 32)


def distinct(values: NDArray[Number]) -> NDArray[Number]:
    """Returns the distinct values, sorted. np.unique is slower, and imports numpy.ma."""
    ordered = np.sort(values)
    return np.delete(ordered, np.flatnonzero(ordered[1:] == ordered[:-1]))


def among(values: NDArray[Number], candidates: NDArray[Number]) -> Flags:
    """Tells whether each value is a candidate. np.isin would import numpy.ma."""
    ordered = np.sort(candidates)
    if not len(ordered):
        return np.zeros(np.shape(values), np.bool_)
    is_found: Flags = ordered.take(np.searchsorted(ordered, values), mode="clip") == values
    return is_found


def groups(keys: Indices) -> Iterator[tuple[int, Indices]]:
    """Yields each distinct key of 0 or more, in order, with the indices at which it occurs."""
    values, starts, stops = runs(keys)  # of addresses, most have the key of the one before
    order = ordered([values])
    order = order[values[order] >= 0]
    sizes = (stops - starts)[order]
    ends = sizes.cumsum()
    positions = (stops[order] - ends).repeat(sizes)
    positions += np.arange(len(positions))
    for key, first, stop in rows(runs(values[order])):
        yield key, positions[ends[first] - sizes[first] : ends[stop - 1]]


def group(keys: Sequence[Column]) -> tuple[list[Column], Indices]:
    """Returns the distinct rows, sorted, and the index among them of each original row."""
    firsts, groups = grouped(keys)
    return [key[firsts] for key in keys], groups


def grouped(keys: Sequence[Column]) -> tuple[Indices, Indices]:
    """Works like `group`, but gives each distinct row as the index where it first occurs."""
    order, is_first = _sort(keys)
    groups = np.empty(len(order), np.intp)
    groups[order] = np.cumsum(is_first) - 1
    return order[is_first], groups


def distinct_rows(keys: Sequence[Column]) -> Indices:
    """Returns the indices of the rows that equal no earlier one, ascending."""
    order, is_first = _sort(keys)
    return np.sort(order[is_first])


def reduce_by(keys: Sequence[Column], counts: U64, how: np.ufunc = np.add) -> list[Column]:
    """Returns the distinct rows, sorted, and a last column: their counts, reduced by `how`."""
    order, is_first = _sort(keys)
    starts = np.flatnonzero(is_first)
    return [*(key[order[starts]] for key in keys), how.reduceat(counts[order], starts)]


def ordered(keys: Sequence[Column]) -> Indices:
    """Returns the indices that sort the rows. Equal rows keep their order."""
    return _packed_sort(keys, marks_runs=False)[0]


def runs(column: Column) -> list[Column]:
    """Returns three columns: the value, the start and the end of each run of equal values."""
    starts = np.flatnonzero(_differs(column))
    return [column[starts], starts, np.append(starts, len(column))[1:]]


def begins_run(keys: Iterable[Column]) -> Flags:
    """Tells whether each row differs from the one before it. The first one always does."""
    result: Flags = np.logical_or.reduce(list(map(_differs, keys)))
    return result


def _differs(column: Column) -> NDArray[np.bool_]:
    """As `begins_run`, for one column."""
    result = np.ones(len(column), bool)
    np.not_equal(column[1:], column[:-1], out=result[1:])
    return result


def _sort(keys: Sequence[Column]) -> tuple[Indices, Flags]:
    """Returns the indices that sort the rows, and marks the first row of each run of equal ones."""
    order, is_first = _packed_sort(keys, marks_runs=True)
    if is_first is None:
        is_first = begins_run(key[order] for key in keys)
    return order, is_first


def _packed_sort(keys: Sequence[Column], marks_runs: bool) -> tuple[Indices, Flags | None]:
    """As `_sort`, but the marks are None unless they are wanted and one pass was enough.

    np.lexsort is much slower than a sort of plain numbers, so each row is packed into one number,
    with its index in the low bits. Wider rows take several passes, the least significant first.
    """
    size = len(keys[0])
    index_bits = size.bit_length()
    order = is_first = None
    for packed in _packed_parts(keys, 64 - index_bits):
        packed = packed if order is None else packed.take(order)
        packed <<= index_bits
        packed |= np.arange(size, dtype=np.uint64)
        if (packed[1:] < packed[:-1]).any():
            packed.sort()
        is_first = _differs(packed >> index_bits) if marks_runs and order is None else None
        packed &= (1 << index_bits) - 1
        order = packed.view(np.intp) if order is None else order.take(packed.view(np.intp))
    assert order is not None
    return order, is_first


def _packed_parts(keys: Sequence[Column], width: int) -> Iterator[Column]:
    """Packs the rows into columns of `width` bits, and yields the least significant first."""
    packed, used = np.zeros(len(keys[0]), np.uint64), 0
    for key in reversed(keys if len(packed) else ()):
        least = key.min()
        if not (bits := (int(key.max()) - int(least)).bit_length()):
            continue
        rest = np.subtract(key, least, dtype=np.uint64, casting="unsafe")
        while used + bits > width:
            yield packed | (rest & (1 << width - used) - 1) << used
            rest >>= width - used
            packed, bits, used = np.zeros(len(rest), np.uint64), used + bits - width, 0
        if used:
            rest <<= used
            rest |= packed
        packed, used = rest, used + bits
        del rest
    yield packed


def positions_of(wanted: Sequence[Column], keys: Sequence[Column]) -> Indices:
    """Returns the index in `keys` of each row of `wanted`, or -1 if it is not there."""
    _, numbers = grouped([np.concatenate(pair) for pair in zip(keys, wanted, strict=True)])
    positions = np.full(len(numbers), -1, np.intp)
    positions[numbers[: len(keys[0])]] = np.arange(len(keys[0]))
    return positions[numbers[len(keys[0]) :]]


def starts_of(numbers: Indices, size: int) -> Indices:
    """Returns offsets such that n fills `offsets[n] : offsets[n + 1]` of the sorted `numbers`."""
    return np.append(0, np.cumsum(np.bincount(numbers, minlength=size)))


def numbered(items: Sequence[Item]) -> tuple[list[Item], Indices]:
    """Returns the distinct items as they first appear, and the index among them of each item."""
    return numbered_after([], items)


def numbered_after(known: list[Item], items: Sequence[Item]) -> tuple[list[Item], Indices]:
    """Works like `numbered`, but the list starts with `known`, which has no duplicates."""
    every = [*known, *items]
    firsts = first_occurrences(every)
    is_first = firsts == np.arange(len(every))
    numbers = np.cumsum(is_first) - 1
    added = taken(every, len(known) + np.flatnonzero(is_first[len(known) :]))
    return known + added, numbers[firsts[len(known) :]]


def ranks_in(order: Indices) -> Indices:
    """Returns the position in `order` of each number from 0 to its length."""
    ranks = np.empty(len(order), np.intp)
    ranks[order] = np.arange(len(order))
    return ranks


def take_rows(table: Columns, chosen: Column | slice) -> Columns:
    """Selects rows from a named tuple of columns."""
    return type(table)(*(column[chosen] for column in table))


def join_rows(*tables: Columns) -> Columns:
    """Concatenates named tuples of columns."""
    return type(tables[0])(*map(np.concatenate, zip(*tables, strict=True)))


def rows(columns: Iterable[Column]) -> zip[tuple[Any, ...]]:
    """Yields each row as a tuple of Python numbers."""
    return zip(*(column.tolist() for column in columns), strict=True)


def expand(starts: Indices, stops: Indices) -> tuple[Indices, Indices]:
    """Lists the members of half-open intervals, as two columns: interval index and value."""
    lengths = np.maximum(stops - starts, 0)
    owners = np.repeat(np.arange(len(lengths)), lengths)
    return owners, np.arange(len(owners)) + (starts - np.cumsum(lengths) + lengths)[owners]


def within(addresses: U64, firsts: U64, lasts: U64) -> tuple[Indices, Indices]:
    """Returns the start and the end of the slice of sorted `addresses` in each closed range."""
    addresses = as_addresses(addresses)
    starts = counts_below(addresses, firsts)
    return starts, np.maximum(counts_below(addresses, lasts, or_equal=True), starts)
