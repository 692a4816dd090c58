"""Turns a draft into a finished profile, by adding up the nodes and rows that have the same key.

Sums saturate. When records are added up, the first supplies the attributes and the checksum, and a
later one with another checksum is dropped with everything inlined into it. Apart from that, the
order of the nodes does not matter, and neither does reducing parts of the draft first.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from profgen.base.arrays import Flags, Indices
from profgen.model.node_numbers import NodeNumbers
from profgen.model.row_loops import sums_at
from profgen.model.row_reduction import reduce_rows
from profgen.model.sample import NO_NODE, ROOT, Bodies, Keys, Nodes, SampleProfile, Targets
from profgen.model.trees import stale_records, subtree_sums

Counts = TypeVar("Counts", Bodies, Targets)


class Reduction(NamedTuple):
    profile: SampleProfile
    places: Indices  # where each record of the draft went, or NO_NODE
    stale: Flags  # the draft's records that were left out for their checksum
    overflowed: Flags  # the new nodes in which a count saturated


def reduced(draft: SampleProfile) -> SampleProfile:
    """Adds up the nodes that have the same key."""
    return reduce(draft).profile


def reduce(draft: SampleProfile) -> Reduction:
    """Like `reduced`, but also tells which records moved, were dropped or overflowed."""
    numbers = NodeNumbers()
    places, keys = numbers.graft(*draft.nodes.keys), numbers.columns()
    del numbers
    return move_records(draft, places, keys)


def tidied(draft: SampleProfile) -> SampleProfile:
    """A faster `reduced`, for a draft in which no node repeats or is dropped."""
    nodes, places = draft.nodes, np.arange(draft.nodes.size)
    if nodes.has_record[ROOT] or not nodes.has_record[ROOT + 1 :].all():
        return move_records(draft, places, nodes.keys).profile
    places[ROOT] = NO_NODE
    return _with_moved_rows(draft, places, np.zeros(nodes.size, bool))


def move_records(draft: SampleProfile, places: Indices, keys: Keys) -> Reduction:
    """Adds the record of node n to node `places[n]` of the tree `keys`, and drops unused nodes."""
    old = draft.nodes
    places = np.where(old.has_record, places, NO_NODE)
    stale = np.zeros(old.size, bool)
    if old.checksums.any():
        stale = stale_records(old.inline_parents(), places, old.checksums)
        places[stale] = NO_NODE
    nodes, places = _used_nodes(keys, places)

    sources = np.flatnonzero(places >= 0)[::-1]  # reversed, so that the first is assigned last
    nodes.has_record[places[sources]] = True
    if old.attributes.any():
        nodes.attributes[places[sources]] = old.attributes[sources]
    sources = sources[old.checksums[sources] > 0]
    nodes.checksums[places[sources]] = old.checksums[sources]
    totals, overflowed = sums_at(places, old.totals, nodes.size)
    heads, in_heads = sums_at(places, old.heads, nodes.size)
    overflowed |= in_heads
    moved = replace(draft, nodes=nodes._replace(totals=totals, heads=heads))
    profile = _with_moved_rows(moved, places, overflowed)
    return Reduction(profile, places, stale, overflowed)


def highest_counts(bodies: Bodies) -> Bodies:
    """Sorts the rows, and keeps the highest count of each location."""
    return _in_place(bodies, highest=True)


def summed_counts(bodies: Bodies) -> Bodies:
    """Sorts the rows, and adds up the counts of each location."""
    return _in_place(bodies, highest=False)


def _in_place(bodies: Bodies, *, highest: bool) -> Bodies:
    nodes = np.arange(bodies.nodes.max(initial=ROOT) + 1)
    return Bodies(*reduce_rows(bodies, nodes, np.zeros(len(nodes), bool), highest=highest))


def _used_nodes(keys: Keys, places: Indices) -> tuple[Nodes, Indices]:
    """Keeps the nodes in `places` and their ancestors. Returns them, and `places` renumbered."""
    parents, sites, names, inlined = keys
    is_place = np.zeros(len(parents), bool)
    is_place[places[places >= 0]] = is_place[ROOT] = True
    is_used = subtree_sums(parents, is_place) > 0
    if is_used.all():
        return Nodes.blank(*keys), places
    numbers = np.append(np.cumsum(is_used) - 1, NO_NODE)
    used = numbers[parents[is_used]], sites[is_used], names[is_used], inlined[is_used]
    return Nodes.blank(*used), numbers[places]


def _with_moved_rows(draft: SampleProfile, places: Indices, overflowed: Flags) -> SampleProfile:
    def moved(table: Counts) -> Counts:
        return type(table)(*reduce_rows(table, places, overflowed, highest=False))

    bodies, calls, vtables = moved(draft.bodies), moved(draft.calls), moved(draft.vtables)
    return replace(draft, bodies=bodies, calls=calls, vtables=vtables)
