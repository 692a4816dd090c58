"""The weighted sum of instrumentation profiles.

Memory grows with the number of distinct records and values, not with the number of profiles.
"""

from __future__ import annotations

import logging
from collections import defaultdict
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from profgen.base.arrays import U64, Indices
from profgen.merging.instr.table import DROPPED, Conflict, Placement, Table, grow
from profgen.merging.instr.traces import TraceSample
from profgen.merging.instr.traits import check_compatible, warn_of_mixed_coverage
from profgen.merging.messages import likewise, warn_of_overflow
from profgen.model.instr import (
    MAX_COUNTER,
    UNKNOWN_TARGET,
    Flag,
    InstrProfile,
    Record,
    Site,
    ValueKind,
)
from profgen.model.sample import MAX_COUNT
from profgen.readers.instr.part import BITMAP, COUNTERS, SITES, Layout, Part, Values, starts_of
from profgen.readers.instr.versions import choose_version

log = logging.getLogger("profgen")

SiteSums = defaultdict[int, dict[int, int]]
"""Counts by site and value. A site's further unknown targets have the values -1, -2 and so on."""


class Total:
    def __init__(self) -> None:
        self._table = Table()
        self._placements: WeakKeyDictionary[Layout, Placement] = WeakKeyDictionary()
        self._profile = InstrProfile()
        self._origins: dict[Flag, str] = {}
        self._versions: set[range] = set()
        self._traces = TraceSample()
        self._counters: NDArray[Any] = np.zeros(0, np.uint64)
        self._ceiling = 0  # no counter is larger
        self._bitmap = np.zeros(0, np.uint8)
        self._values: list[SiteSums] = [defaultdict(dict) for _ in ValueKind]
        self._additions = np.zeros(0, np.int64)  # by row
        self._pseudo_counts: dict[int, int] = {}  # by row
        self._saturated: dict[int, str] = {}  # by row, the file that did it
        self._conflicts: dict[Conflict, dict[int, str]] = defaultdict(dict)  # by row, the file

    def add(self, part: Part, name: str, weight: int = 1) -> None:
        """Raises ProfgenError, and adds nothing, if the part is of another kind than the rest."""
        if not part.layout.identities:
            return  # an uninstrumented module has the runtime's default flags, which say nothing
        self._note_origin(part, name)
        counters, pseudo_counts = _without_pseudo_counts(part)
        placement = self._place(part.layout, pseudo_counts, name)
        targets = placement.targets
        self._add_counters(placement, counters, name, weight)
        if part.bitmap.size:
            np.bitwise_or.at(self._bitmap, *_kept(placement, targets[BITMAP], part.bitmap))
        for kind, values in zip(ValueKind, part.values, strict=True):
            if values.size:
                self._add_values(kind, targets[SITES + kind], values, name, weight)
        np.add.at(self._additions, placement.rows, 1)
        self._traces.add(part, name, weight)
        self._profile.binary_ids.update(part.binary_ids)
        self._profile.vtable_names.update(part.vtable_names)

    def _note_origin(self, part: Part, name: str) -> None:
        if part.flags not in self._origins:
            for flags, origin in self._origins.items():
                check_compatible(origin, flags, name, part.flags)
            self._origins[part.flags] = name
            self._profile.flags |= part.flags
        self._versions.add(part.versions)

    def _place(self, layout: Layout, pseudo_counts: U64 | None, name: str) -> Placement:
        if pseudo_counts is None:
            if layout not in self._placements:
                nowhere = np.zeros(len(layout.identities), np.bool_)
                self._placements[layout] = self._place_anew(layout, nowhere, name)
            return self._placements[layout]
        placement = self._place_anew(layout, pseudo_counts > 0, name)
        kept = placement.targets[COUNTERS][starts_of(layout.sizes[:, COUNTERS])] != DROPPED
        for index in np.flatnonzero(kept & (pseudo_counts > 0)):
            row, count = int(placement.rows[index]), int(pseudo_counts[index])
            self._pseudo_counts[row] = max(self._pseudo_counts.get(row, 0), count)  # hot over warm
        return placement

    def _place_anew(self, layout: Layout, pseudo: NDArray[np.bool_], name: str) -> Placement:
        placement = self._table.place(layout, pseudo, name)
        grow(self._counters, self._table.ends[COUNTERS])
        grow(self._bitmap, self._table.ends[BITMAP])
        grow(self._additions, len(self._table.rows))
        for conflict, rows in placement.conflicts.items():
            for row in rows.tolist():
                self._conflicts[conflict].setdefault(row, name)
        return placement

    def _add_counters(self, placement: Placement, counters: U64, name: str, weight: int) -> None:
        targets, counters = _kept(placement, placement.targets[COUNTERS], counters)
        self._ceiling += int(counters.max(initial=0)) * placement.repeats * weight
        if self._ceiling <= MAX_COUNTER:
            np.add.at(self._counters, targets, counters if weight == 1 else counters * weight)
            return
        self._counters = self._counters.astype(object, copy=False)  # slow, but cannot wrap around
        np.add.at(self._counters, targets, counters.astype(object) * weight)
        for index in targets[self._counters[targets] > MAX_COUNTER].tolist():
            self._counters[index] = MAX_COUNTER
            self._saturated.setdefault(self._table.row_of(COUNTERS, index), name)

    def _add_values(
        self, kind: ValueKind, targets: Indices, values: Values, name: str, weight: int
    ) -> None:
        sums = self._values[kind]
        unknown_targets: dict[int, int] = {}
        sites = targets[values[0]].tolist()
        for site, value, count in zip(sites, *values[1:].tolist(), strict=True):
            if site == DROPPED:
                continue
            if value == UNKNOWN_TARGET and kind is not ValueKind.MEMORY_SIZE:
                # They are different functions: as one, they might pass for the dominant target.
                value = unknown_targets[site] = unknown_targets.get(site, 1) - 1
            count = sums[site].get(value, 0) + count * weight
            if count > MAX_COUNT:
                count = MAX_COUNT
                self._saturated.setdefault(self._table.row_of(SITES + kind, site), name)
            sums[site][value] = count

    def finish(self) -> InstrProfile:
        """The sum. Logs what could not be added exactly."""
        profile = self._profile
        profile.records = dict(zip(self._table.rows, self._records(), strict=True))
        profile.traces, profile.traces_seen = self._traces.traces(), self._traces.seen
        profile.version = choose_version(profile, self._versions)
        self._warn()
        return profile

    def _records(self) -> list[Record]:
        starts, sizes = self._table.starts, self._table.sizes
        counters, bitmap = self._counters.tolist(), self._bitmap.tobytes()
        extents = np.hstack([starts[:, :SITES], (starts + sizes)[:, :SITES]]).T.tolist()
        records = [
            Record(counters[first:end], bitmap[first_byte:end_byte])
            for first, first_byte, end, end_byte in zip(*extents, strict=True)
        ]
        for row, count in self._pseudo_counts.items():
            records[row].counters[0] = count
        for kind in ValueKind:
            for row in np.flatnonzero(sizes[:, SITES + kind]).tolist():
                records[row].sites[kind] = self._sites(row, kind)
        return records

    def _sites(self, row: int, kind: ValueKind) -> list[Site]:
        first, sums = self._table.starts[row, SITES + kind], self._values[kind]
        sites = [
            [(max(value, UNKNOWN_TARGET), count) for value, count in sums[site].items()]
            for site in range(first, first + self._table.sizes[row, SITES + kind])
        ]
        # Equal counts will keep this order: the file's, or for a sum one free of input order.
        return sites if self._additions[row] == 1 else [sorted(site) for site in sites]

    def _warn(self) -> None:
        warn_of_mixed_coverage(self._origins)
        identities = list(self._table.rows)
        for (difference, outcome), files in self._conflicts.items():
            row, name = next(iter(files.items()))
            log.warning(
                "%s has the same hash in %s and %s but %s; %s%s",
                *(identities[row][0], self._table.origins[row], name, difference, outcome),
                likewise(len(files)),
            )
        if self._saturated:
            row, name = next(iter(self._saturated.items()))
            warn_of_overflow(identities[row][0], name, len(self._saturated))


def _without_pseudo_counts(part: Part) -> tuple[U64, U64 | None]:
    """The counters with zeros for pseudo counts; and each record's pseudo count, or 0."""
    if part.counters.max() <= MAX_COUNTER:
        return part.counters, None
    counters, firsts = part.counters.copy(), starts_of(part.layout.sizes[:, COUNTERS])
    pseudo_counts = np.where(counters[firsts] > MAX_COUNTER, counters[firsts], 0)
    counters[firsts] -= pseudo_counts
    return counters, pseudo_counts


def _kept(
    placement: Placement, targets: Indices, items: NDArray[Any]
) -> tuple[Indices, NDArray[Any]]:
    if not placement.conflicts:
        return targets, items
    kept = targets != DROPPED
    return targets[kept], items[kept]
