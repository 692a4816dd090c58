"""Inline stacks, as chains of numbered scopes."""

from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from symbolizer.dwarf.scope_table import ScopeTable

NO_SCOPE = -1


class Places(NamedTuple):
    """The innermost frame of each address. With NO_SCOPE, its other columns hold 0."""

    scopes: NDArray[np.int32]
    offsets: NDArray[np.uint32]  # of the line from the function's declaration, in 16 bits
    discriminators: NDArray[np.uint32]  # raw
    lines: NDArray[np.uint32]


class ScopeColumns(NamedTuple):
    parents: NDArray[np.int32]
    names: NDArray[np.int32]  # indices into `Scopes.distinct_names`
    call_offsets: NDArray[np.uint32]
    call_discriminators: NDArray[np.uint32]  # raw


class Scopes:
    """Functions and their inlined instances. They only grow, and parents come first.

    A scope is identified by its parent, its name, and the offset and raw discriminator of its call
    site, as in a profile. Same-named static functions therefore share one. Locating an address adds
    the scopes of its whole function.

    `columns` gives them as arrays. The properties give lists, which cost far more, but are faster
    for one scope at a time.
    """

    def __init__(self) -> None:
        self.table = ScopeTable()
        self.distinct_names: list[str] = []
        self._name_numbers: dict[str, int] = {}
        self._lists: tuple[list[int], list[str], list[int], list[int]] = [], [], [], []

    def name_numbers(self, names: list[str]) -> NDArray[np.int32]:
        """Their indices in `distinct_names`, which takes in the new ones."""
        numbers = self._name_numbers
        found = [numbers.setdefault(name, len(numbers)) for name in names]
        added = list(islice(reversed(numbers), len(numbers) - len(self.distinct_names)))
        self.distinct_names += reversed(added)
        return np.array(found, np.int32)

    def columns(self, first: int = 0) -> ScopeColumns:
        rows = self.table.rows(first)
        return ScopeColumns(*(rows[field].copy() for field in rows.dtype.names or ()))

    def _as_lists(self) -> tuple[list[int], list[str], list[int], list[int]]:
        parents, names, offsets, discriminators = self._lists
        if len(parents) < len(self.table):
            added = self.columns(len(parents))
            parents += added.parents.tolist()
            names += map(self.distinct_names.__getitem__, added.names.tolist())
            offsets += added.call_offsets.tolist()
            discriminators += added.call_discriminators.tolist()
        return self._lists

    @property
    def parents(self) -> list[int]:
        return self._as_lists()[0]

    @property
    def names(self) -> list[str]:
        return self._as_lists()[1]

    @property
    def call_offsets(self) -> list[int]:
        return self._as_lists()[2]

    @property
    def call_discriminators(self) -> list[int]:
        return self._as_lists()[3]

    def stack(self, scope: int, offset: int, discriminator: int) -> list[tuple[str, int, int]]:
        """Name, offset and raw discriminator of each frame of a place, innermost first."""
        parents, names, offsets, discriminators = self._as_lists()
        frames = []
        while scope != NO_SCOPE:
            frames.append((names[scope], offset, discriminator))
            offset, discriminator, scope = offsets[scope], discriminators[scope], parents[scope]
        return frames
