"""Joins a call stack and an inline stack into a context."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from profgen.base.arrays import U64, Flags, Indices, group, grouped
from profgen.counting.contexts.numbers import ContextNumbers
from profgen.counting.contexts.recursion import UNLIMITED
from profgen.model.location import sort_keys
from profgen.model.node_numbers import NodeNumbers
from profgen.model.sample import Nodes

NO_CALL = -1
LARGEST_LIMIT = 2**62


class Calls(NamedTuple):
    """Call stacks. A stack is the row of its innermost call, or NO_CALL."""

    outer: Indices  # an earlier row, or NO_CALL
    instances: Indices  # the inline instance that calls; ROOT if unknown, which ends the stack
    sites: U64


def contexts_of(
    stacks: Indices,
    instances: Indices,
    calls: Calls,
    tree: Nodes,
    *,
    is_cut: Flags | None = None,
    max_period: int = 0,
    max_depth: int = UNLIMITED,
) -> tuple[NodeNumbers, Indices]:
    """The numbered contexts, and that of each instance of `tree` under its stack.

    A context ends at a top-level node that `is_cut`. Recursion is folded up to `max_period`.
    """
    locations = np.concatenate([tree.sites, calls.sites])
    firsts, sites = grouped(sort_keys(locations))
    is_cut = np.zeros(tree.size, bool) if is_cut is None else is_cut
    (stacks, instances), choices = group([stacks, instances])
    numbers = ContextNumbers()
    contexts = numbers.number_contexts(
        (tree.parents, tree.names, sites[: tree.size], is_cut, locations[firsts]),
        (calls.outer, calls.instances, sites[tree.size :]),
        *(stacks, instances, min(max_period, LARGEST_LIMIT), min(max_depth, LARGEST_LIMIT)),
    )
    return numbers, contexts[choices]


def chained(lengths: Indices) -> tuple[Indices, Indices]:
    """For runs of rows of these lengths: the row before each in its run, and each run's last.

    Either is NO_CALL where there is none.
    """
    stops = np.cumsum(lengths)
    before = np.arange(lengths.sum()) - 1
    before[(stops - lengths)[lengths > 0]] = NO_CALL
    return before, np.where(lengths > 0, stops - 1, NO_CALL)
