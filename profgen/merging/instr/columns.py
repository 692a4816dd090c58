"""The columns of a sum of profiles. They grow by a row for each record that is new."""

from __future__ import annotations

from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from profgen.base.arrays import Column, Indices
from profgen.merging.instr.adding import ValueSums, add_counters
from profgen.merging.instr.record_index import RecordIndex
from profgen.model.instr import (
    BITMAP,
    COUNTERS,
    MAX_VALUES_PER_SITE,
    SITES,
    SIZE_COLUMNS,
    InstrProfile,
    Records,
    ValueKind,
    Values,
    run_starts,
)


class SumColumns:
    def __init__(self) -> None:
        self._index = RecordIndex()
        self._known_rows: WeakKeyDictionary[Records, Indices] = WeakKeyDictionary()
        self._guids, self._hashes = np.zeros(0, np.uint64), np.zeros(0, np.uint64)
        self._sizes = np.zeros((0, SIZE_COLUMNS), np.int64)
        self._starts = np.zeros((0, SIZE_COLUMNS), np.int64)
        self._ends = np.zeros(SIZE_COLUMNS, np.int64)
        self._additions = np.zeros(0, np.int64)  # the number of records that each row has met
        self._values = [ValueSums(kind) for kind in ValueKind]
        self.counters = np.zeros(0, np.uint64)
        self.bitmap = np.zeros(0, np.uint8)

    def __len__(self) -> int:
        return len(self._hashes)

    def rows_of(self, records: Records) -> Indices:
        """The row of each record. Further runs of a binary need no look-up."""
        if records not in self._known_rows:
            rows, new = self._index.add(records.names, records.guids, records.hashes)
            self._append(records, new)
            self._known_rows[records] = rows
        return self._known_rows[records]

    def _append(self, records: Records, new: Indices) -> None:
        before, sizes = len(self), records.sizes[new]
        for column, added in (
            (self._guids, records.guids[new]),
            (self._hashes, records.hashes[new]),
            (self._sizes, sizes),
            (self._starts, self._ends + run_starts(sizes)),
            (self._additions, 0),
        ):
            _grow(column, before + len(new))
            column[before:] = added
        self._ends += sizes.sum(axis=0)
        _grow(self.counters, self._ends[COUNTERS])
        _grow(self.bitmap, self._ends[BITMAP])

    def add(self, profile: InstrProfile, weight: int) -> tuple[NDArray[np.uint8], list[int]]:
        """Returns each record's Mismatch, and the rows in which a count overflowed."""
        addend = profile, self.rows_of(profile.records), weight, self._sizes, self._starts
        mismatches, overflowed = add_counters(*addend, self._additions, self.counters, self.bitmap)
        for sums, values in zip(self._values, profile.values, strict=True):
            if values.size:
                overflowed += sums.add(*addend, mismatches)
        return mismatches, overflowed

    def records(self) -> Records:
        return Records(self._index.names, self._guids, self._hashes, self._sizes)

    def hottest_values(self, kind: ValueKind) -> Values:
        """The values that a file keeps of each site, by falling count.

        Equal counts stay in the order of their file. Where records were added up they go by value,
        so that the order of the inputs does not matter.
        """
        entries = sites, values, counts = self._values[kind].values()
        is_sum = (self._additions > 1).repeat(self._sizes[:, SITES + kind])[sites]
        entries = entries[:, np.lexsort((values * is_sum, ~counts, sites))]
        rank = np.arange(len(sites)) - entries[0].searchsorted(entries[0])
        return entries[:, rank < MAX_VALUES_PER_SITE]


def _grow(column: Column, length: int) -> None:
    """Appends zeros in place, which spares a large column a copy. No view of it may be alive."""
    column.resize((length, *column.shape[1:]), refcheck=False)
