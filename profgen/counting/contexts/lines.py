"""The profile by source line and calling context."""

from __future__ import annotations

import numpy as np

from profgen.base.arrays import U64, Addresses, begins_run, numbered_after, take_rows
from profgen.base.searching import counts_below
from profgen.counting.contexts.line_keys import LineKeyed
from profgen.counting.coverage import calls_among, counts_in_context, covered_instructions
from profgen.counting.lines import locations_at, runs_per_instruction
from profgen.model.counters import Pairs
from profgen.model.drafts import with_counts
from profgen.model.location import locations_of
from profgen.model.reduction import highest_counts
from profgen.model.sample import ROOT, WAS_INLINED, Bodies, Nodes, SampleProfile, Targets
from symbolizer.binary import Binary
from symbolizer.dwarf.scopes import Places


def count_line_contexts(keyed: LineKeyed, binary: Binary) -> SampleProfile:
    """The result is a draft."""
    addresses, lengths, places = _alike_instructions(keyed.ranges, binary)
    owners, indices, counts = counts_in_context(keyed.ranges, addresses)
    known = (places.scopes[indices] >= 0) & (owners != ROOT)
    owners, indices, counts = owners[known], indices[known], counts[known]
    runs = counts * runs_per_instruction(places, binary)[indices]
    bodies = highest_counts(Bodies(owners, locations_at(places, binary)[indices], runs))

    calls, callee_names = calls_among(keyed.branches, binary)
    names, callees = numbered_after(keyed.names, callee_names)
    callers, sources = calls.contexts.astype(np.intp), binary.locate(calls.firsts)
    has_site = (callers != ROOT) & (sources.scopes >= 0)
    targets = Targets(callers, locations_at(sources, binary), callees, calls.counts)
    # By using the raw discriminator, llvm-profgen puts a callee's head apart from its body.
    raw_sites = locations_of(sources.offsets, sources.discriminators) * has_site
    copies = binary.copies
    enters = ~copies.hold(calls.firsts)
    entered = keyed.numbers.children(callers[enters], raw_sites[enters], callees[enters])

    nodes = Nodes.blank(*keyed.numbers.columns())
    for contexts in (keyed.ranges.contexts, keyed.branches.contexts, entered):
        nodes.has_record[contexts] = contexts != ROOT
    nodes.attributes[keyed.inlined] = WAS_INLINED
    np.add.at(nodes.totals, owners, counts * lengths[indices])
    np.add.at(nodes.heads, entered, calls.counts[enters])
    profile = SampleProfile(names, nodes, flat_contexts=True)
    return with_counts(profile, bodies, take_rows(targets, has_site & ~copies.hold(calls.seconds)))


def _alike_instructions(ranges: Pairs, binary: Binary) -> tuple[Addresses, U64, Places]:
    """Runs of instructions that share their place and all their ranges, so that they count alike.

    Returns each one's first address, its number of instructions, and its place.
    """
    addresses = covered_instructions(ranges, binary).addresses
    places = binary.locate(addresses)
    is_edge = np.append(begins_run(places), True)
    is_edge[counts_below(addresses, np.sort(ranges.firsts))] = True
    is_edge[counts_below(addresses, np.sort(ranges.seconds), or_equal=True)] = True
    edges = np.flatnonzero(is_edge)
    return addresses[edges[:-1]], np.diff(edges).astype(np.uint64), take_rows(places, edges[:-1])
