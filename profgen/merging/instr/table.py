"""The records of a sum of profiles, and where each one's counts stand in the sum's columns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from profgen.base.arrays import Indices
from profgen.model.instr import Identity
from profgen.readers.instr.part import BITMAP, COLUMNS, COUNTERS, SITES, Layout, spread, starts_of

DROPPED = -1

# How a record can differ from an earlier one of the same name and hash, and what follows.
OTHER_COUNTERS = "another number of counters", "the first record stays"
OTHER_PSEUDO = "a hot or warm mark in only one file", "the first record stays"
OTHER_BITMAP = "another size of bitmap", "only the counters were added"
OTHER_SITES = "another number of value sites", "the values of that kind were not added"

Conflict = tuple[str, str]


@dataclass(frozen=True)
class Placement:
    """Where the items of a layout go in the sum."""

    rows: Indices
    repeats: int  # the most records that share a row
    targets: list[Indices]  # by column: for each item, its index in the sum or DROPPED
    conflicts: dict[Conflict, Indices]  # the rows concerned


class Table:
    """The first record of each identity fixes its sizes."""

    def __init__(self) -> None:
        self.rows: dict[Identity, int] = {}
        self.origins: list[str] = []  # the file that each row first came from
        self.sizes = np.zeros((0, COLUMNS), np.int64)
        self.starts = np.zeros((0, COLUMNS), np.int64)
        self.ends = np.zeros(COLUMNS, np.int64)
        self._pseudo = np.zeros(0, np.bool_)

    def place(self, layout: Layout, pseudo: NDArray[np.bool_], origin: str) -> Placement:
        """`pseudo` tells which of the layout's records have a pseudo count."""
        known = self.rows
        rows = np.array([known.setdefault(key, len(known)) for key in layout.identities], np.int64)
        self._append(layout, rows, pseudo, origin)

        differs = self.sizes[rows] != layout.sizes
        other_pseudo = self._pseudo[rows] != pseudo
        whole = differs[:, COUNTERS] | other_pseudo
        conflicts = {
            OTHER_COUNTERS: differs[:, COUNTERS],
            OTHER_PSEUDO: other_pseudo & ~differs[:, COUNTERS],
            OTHER_BITMAP: differs[:, BITMAP] & ~whole,
            OTHER_SITES: differs[:, SITES:].any(axis=1) & ~differs[:, BITMAP] & ~whole,
        }
        dropped = differs | whole[:, None]
        dropped[:, SITES:] |= differs[:, BITMAP, None]
        targets = []
        for starts, sizes, left_out in zip(
            self.starts[rows].T, layout.sizes.T, dropped.T, strict=True
        ):
            targets.append(np.where(np.repeat(left_out, sizes), DROPPED, spread(starts, sizes)))
        found = {conflict: rows[mask] for conflict, mask in conflicts.items() if mask.any()}
        return Placement(rows, int(np.unique_counts(rows).counts.max()), targets, found)

    def _append(
        self, layout: Layout, rows: Indices, pseudo: NDArray[np.bool_], origin: str
    ) -> None:
        before = len(self.origins)
        new = np.flatnonzero(rows >= before)
        new = new[np.unique(rows[new], return_index=True)[1]]  # a layout may repeat an identity
        self.origins += [origin] * len(new)
        sizes = layout.sizes[new]
        for array, added in (
            (self.sizes, sizes),
            (self.starts, self.ends + starts_of(sizes)),
            (self._pseudo, pseudo[new]),
        ):
            grow(array, len(self.origins))
            array[before:] = added
        self.ends += sizes.sum(axis=0)

    def row_of(self, column: int, index: int) -> int:
        """The record that an item of the sum belongs to."""
        return int(self.starts[:, column].searchsorted(index, "right")) - 1


def grow(array: NDArray[Any], length: int) -> None:
    """Appends zeros in place, which spares large arrays a copy. No view of it may be alive."""
    array.resize((length, *array.shape[1:]), refcheck=False)
