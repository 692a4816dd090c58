"""Orders in which to go through a tree whose parents come first, from ROOT."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from profgen.base.arrays import Column, Indices, ordered, starts_of
from profgen.model.trees import path_sums, subtree_sums


def depths_of(parents: Indices) -> Indices:
    """0 for a node without a parent."""
    return path_sums(parents, parents >= 0)


class Children(NamedTuple):
    """Those of node n are `nodes[starts[n] : starts[n + 1]]`."""

    nodes: Indices
    starts: Indices

    @classmethod
    def of(cls, parents: Indices, keys: Sequence[Column] = ()) -> Children:
        """Siblings go by `keys`, and then by number."""
        has_parent = parents >= 0
        nodes = ordered([parents, *keys])[len(parents) - np.count_nonzero(has_parent) :]
        return cls(nodes, starts_of(parents[has_parent], len(parents)))


class DepthFirst(NamedTuple):
    """Each node comes before all below it, which follow it without a gap."""

    order: Indices
    positions: Indices  # of each node in `order`
    sizes: Indices  # of each node's subtree

    @classmethod
    def of(cls, parents: Indices, keys: Sequence[Column] = ()) -> DepthFirst:
        """Siblings go by `keys`, and then by number."""
        sizes = subtree_sums(parents, np.ones(len(parents), bool)).view(np.intp)
        children, starts = Children.of(parents, keys)
        before = np.append(0, np.cumsum(sizes[children]))
        steps = np.zeros(len(parents), np.intp)  # from the parent: past it and the elder siblings
        steps[children] = 1 + before[:-1] - before[starts[parents[children]]]
        positions, order = path_sums(parents, steps), np.empty(len(parents), np.intp)
        order[positions] = np.arange(len(parents))
        return cls(order, positions, sizes)
