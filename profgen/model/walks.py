"""Orders in which to go through a tree whose parents come first, from ROOT."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from profgen.base.arrays import U64, Indices, ranks_in, starts_of
from profgen.model.row_reduction import reduce_rows
from profgen.model.sample import Targets
from profgen.model.trees import elder_sums, path_sums, subtree_sums


def depths_of(parents: Indices) -> Indices:
    """0 for a node without a parent."""
    return path_sums(parents, parents >= 0)


class Children(NamedTuple):
    """Those of node n are `nodes[starts[n] : starts[n + 1]]`."""

    nodes: Indices
    starts: Indices

    @classmethod
    def of(cls, parents: Indices, ranks: U64 | None = None, ties: Indices | int = 0) -> Children:
        """Siblings go by `ranks`, then by `ties`, which are below 2^31, and then by number."""
        numbers, unused = np.arange(len(parents)), np.zeros(len(parents), np.uint64)
        rows = Targets(numbers, unused if ranks is None else ranks, ties << 32 | numbers, unused)
        owners, _, children, _ = reduce_rows(rows, parents, unused > 0, highest=True)
        return cls(children & 0xFFFFFFFF, starts_of(owners, len(parents)))


class DepthFirst(NamedTuple):
    """Each node comes before all below it, which follow it without a gap."""

    order: Indices
    positions: Indices  # of each node in `order`
    sizes: Indices  # of each node's subtree

    @classmethod
    def of(cls, parents: Indices, ranks: U64 | None = None, ties: Indices | int = 0) -> DepthFirst:
        """Siblings go as in Children."""
        if ranks is None:
            return cls._taking(parents, np.arange(len(parents)))
        return cls._taking(parents, Children.of(parents, ranks, ties).nodes)

    @classmethod
    def youngest_first(cls, parents: Indices) -> DepthFirst:
        return cls._taking(parents, np.arange(len(parents))[::-1])

    @classmethod
    def _taking(cls, parents: Indices, siblings: Indices) -> DepthFirst:
        sizes = subtree_sums(parents, np.ones(len(parents), bool)).view(np.intp)
        steps = elder_sums(parents, sizes, siblings)  # from the parent, past the elder siblings
        steps += parents >= 0
        positions = path_sums(parents, steps)
        return cls(ranks_in(positions), positions, sizes)
