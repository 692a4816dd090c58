"""The memory profile (LLVM's MemProf), in columns.

A program built with `-fmemory-profile` keeps a block of statistics for each call stack at which it
allocates. The profile files that block under the function that allocates, and under each function
into which that one was inlined. It also lists each function's calls that lead to an allocation.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from profgen.base.arrays import (
    U64,
    Column,
    Flags,
    Indices,
    Rows,
    grouped,
    ordered,
    positions_of,
    starts_of,
)
from profgen.base.names import guids_of
from profgen.base.suffixes import canonical_name
from profgen.model.run_loops import joined_runs

Numbers: TypeAlias = NDArray[np.uint32]

# Rows of these two types are laid out as in files, and their fields are named as in LLVM's YAML.
FRAME = np.dtype(
    [("Function", "<u8"), ("LineOffset", "<u4"), ("Column", "<u4"), ("IsInlineFrame", "u1")]
)
BLOCK = np.dtype(
    [
        ("AllocCount", "<u4"),
        *(("TotalAccessCount", "<u8"), ("MinAccessCount", "<u8"), ("MaxAccessCount", "<u8")),
        *(("TotalSize", "<u8"), ("MinSize", "<u4"), ("MaxSize", "<u4")),
        *(("AllocTimestamp", "<u4"), ("DeallocTimestamp", "<u4")),
        *(("TotalLifetime", "<u8"), ("MinLifetime", "<u4"), ("MaxLifetime", "<u4")),
        *(("AllocCpuId", "<u4"), ("DeallocCpuId", "<u4"), ("NumMigratedCpu", "<u4")),
        ("NumLifetimeOverlaps", "<u4"),
        *(("NumSameAllocCpu", "<u4"), ("NumSameDeallocCpu", "<u4")),
        ("DataTypeId", "<u8"),
        *(("TotalAccessDensity", "<u8"), ("MinAccessDensity", "<u4"), ("MaxAccessDensity", "<u4")),
        ("TotalLifetimeAccessDensity", "<u8"),
        *(("MinLifetimeAccessDensity", "<u4"), ("MaxLifetimeAccessDensity", "<u4")),
        *(("AccessHistogramSize", "<u4"), ("AccessHistogram", "<u8")),
    ]
)
# A schema lists the fields of a block that a file has. The compiler needs only the short one.
FULL_SCHEMA = BLOCK.names or ()
SHORT_SCHEMA = ("AllocCount", "TotalSize", "TotalLifetime", "TotalLifetimeAccessDensity")

# The compiler's defaults: cold memory lives this long, with fewer accesses per byte and second.
COLD_MILLISECONDS = 200_000
COLD_DENSITY = 0.05
DENSITY_SCALE = 100  # densities are stored in hundredths


class Runs(NamedTuple):
    """Lists of numbers, back to back. List n is `items[bounds[n] : bounds[n + 1]]`."""

    bounds: Indices
    items: Numbers

    @classmethod
    def of_sizes(cls, sizes: ArrayLike, items: ArrayLike) -> Runs:
        bounds = np.append(0, np.cumsum(sizes, dtype=np.intp))
        return cls(bounds, np.ascontiguousarray(items, np.uint32))

    @property
    def sizes(self) -> Indices:
        return np.diff(self.bounds)

    def run(self, number: int) -> list[int]:
        found: list[int] = self.items[self.bounds[number] : self.bounds[number + 1]].tolist()
        return found

    def take(self, chosen: Column) -> Runs:
        items = joined_runs(self.bounds, self.items, np.ascontiguousarray(chosen, np.uint32))
        return Runs.of_sizes(self.sizes[chosen], items)

    def packed(self, values: Column) -> list[bytes]:
        """For each list, the bytes of the values that its items number."""
        return split_bytes(values[self.items], self.bounds)


class Allocations(NamedTuple):
    functions: U64
    stacks: Indices
    blocks: Rows


class Calls(NamedTuple):
    functions: U64
    stacks: Indices  # each holds the call's frame, and those into which it was inlined
    callees: Sequence[tuple[int, ...]]  # the GUIDs that each is known to call


Datum: TypeAlias = bytes | int
"""A variable by its symbol, or a string literal by its hash."""


class Accesses(NamedTuple):
    total: int
    places: tuple[tuple[bytes, int], ...]  # file and line


@dataclass
class StaticData:
    """Samples of accesses to static data. Only YAML and version 4 of the section hold them."""

    sampled: dict[Datum, Accesses] = field(default_factory=dict)
    cold: list[Datum] = field(default_factory=list)  # known to have no samples

    def __bool__(self) -> bool:
        return bool(self.sampled or self.cold)


class MemorySummary(NamedTuple):
    """The figures of a summary, in the order of a file. A context is an allocation's stack."""

    contexts: int
    cold_contexts: int
    hot_contexts: int
    max_cold_size: int
    max_warm_size: int
    max_hot_size: int


@dataclass(repr=False, eq=False)
class MemoryProfile:
    """As a reader yields it, a profile may repeat a frame or a stack. A sum does not.

    The order of all rows is that of the inputs, as it decides the order in LLVM's files.
    """

    functions: U64  # distinct GUIDs, unless a file repeats one
    frames: Rows
    stacks: Runs  # of frames, from the leaf to the root
    allocations: Allocations
    calls: Calls
    static_data: StaticData = field(default_factory=StaticData)
    version: int | None = None  # of the section that it was read from
    has_full_schema: bool = False  # likewise
    stored_summary: MemorySummary | None = None  # likewise; a sum has none

    @property
    def schema(self) -> tuple[str, ...]:
        return FULL_SCHEMA if self.has_full_schema else SHORT_SCHEMA

    def by_function(self, owners: U64) -> tuple[Indices, Indices]:
        """The order that sorts rows as `functions` lists their owners, and each one's bounds."""
        numbers = positions_of([owners], [self.functions])
        return ordered([numbers]), starts_of(numbers, len(self.functions))

    def records(self) -> Iterator[tuple[int, list[int], list[int]]]:
        """Each function, with its rows of `allocations` and of `calls`."""

        def rows_by_function(owners: U64) -> Iterator[list[int]]:
            order, bounds = self.by_function(owners)
            return (order[start:end].tolist() for start, end in pairwise(bounds.tolist()))

        tables = self.allocations.functions, self.calls.functions
        return zip(self.functions.tolist(), *map(rows_by_function, tables), strict=True)

    def summary(self) -> MemorySummary:
        """A context counts by its first block. LLVM calls none hot unless it is asked to."""
        blocks = self.allocations.blocks[grouped([self.allocations.stacks])[0]]
        is_cold, sizes = _are_cold(blocks), blocks["TotalSize"]
        cold, warm = (int(sizes.max(initial=0, where=each)) for each in (is_cold, ~is_cold))
        return MemorySummary(len(blocks), int(is_cold.sum()), 0, cold, warm, 0)


def _are_cold(blocks: Rows) -> Flags:
    """In single precision, as the compiler decides it."""
    count, density, lifetime = (
        blocks[name].astype(np.float32)
        for name in ("AllocCount", "TotalLifetimeAccessDensity", "TotalLifetime")
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        is_idle = density / count / DENSITY_SCALE < COLD_DENSITY
        is_cold: Flags = is_idle & (lifetime / count >= COLD_MILLISECONDS)
    return is_cold


def function_guids(names: Iterable[str]) -> U64:
    """The GUIDs under which the compiler looks these functions up."""
    return guids_of(map(canonical_name, names))


def block_layout(schema: Iterable[str]) -> list[tuple[str, np.dtype[np.generic]]]:
    """The fields of a block as a file with this schema has it."""
    return [(name, BLOCK[name]) for name in schema]


def full_blocks(partial: Rows) -> Rows:
    """Rows of BLOCK, with 0 for the fields that these lack."""
    blocks = np.zeros(len(partial), BLOCK)
    for name in partial.dtype.names or ():
        blocks[name] = partial[name]
    return blocks


def split_bytes(rows: Column, bounds: Indices) -> list[bytes]:
    """The bytes of the rows between each two bounds."""
    data = rows.tobytes()
    return [data[start:end] for start, end in pairwise((bounds * rows.itemsize).tolist())]


def row_bytes(rows: Rows) -> list[bytes]:
    found: list[bytes] = np.ascontiguousarray(rows).view(f"V{rows.itemsize}").tolist()
    return found
