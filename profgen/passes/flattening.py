"""`--convert-sample-profile-layout=flat`: one record for each function, without inlined ones."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from profgen.base.arrays import Indices, join_rows, ordered
from profgen.base.names import name_ranks
from profgen.model.drafts import at_top_level, with_nodes
from profgen.model.reduction import reduce, reduced
from profgen.model.sample import Bodies, SampleProfile, Targets
from profgen.model.walks import DepthFirst
from profgen.passes.entries import entry_estimates
from profgen.passes.inlined_calls import exchange_totals


def flatten(profile: SampleProfile) -> SampleProfile:
    """Contexts merge by function. An inlined record moves to its function and leaves a call."""
    nodes = profile.nodes
    if profile.flat_contexts:
        draft = with_nodes(profile, attributes=nodes.attributes * nodes.inlined)
        return reduced(at_top_level(replace(draft, flat_contexts=False), nodes.is_top))
    draft = with_nodes(_with_calls_of_inlined(profile), checksums=np.zeros_like(nodes.checksums))
    flat, places, _, _ = reduce(at_top_level(draft, nodes.inlined))
    _keep_metadata(profile, flat, places)
    return with_nodes(flat, heads=entry_estimates(flat))


def _with_calls_of_inlined(profile: SampleProfile) -> SampleProfile:
    """A draft in which each caller has a call, in place of an inlined record's total."""
    nodes = profile.nodes
    inlined = np.flatnonzero(nodes.inlined)
    ranks = name_ranks(profile.names)[nodes.names[inlined]]
    inlined = inlined[ordered([nodes.sites[inlined], ranks])]
    callers, sites = nodes.parents[inlined], nodes.sites[inlined]
    entries = entry_estimates(profile)[inlined]
    totals = nodes.totals.copy()
    exchange_totals(callers, nodes.totals[inlined], entries, totals)
    return replace(
        with_nodes(profile, totals=totals),
        bodies=join_rows(profile.bodies, Bodies(callers, sites, entries)),
        calls=join_rows(profile.calls, Targets(callers, sites, nodes.names[inlined], entries)),
    )


def _keep_metadata(profile: SampleProfile, flat: SampleProfile, places: Indices) -> None:
    """A function takes its first checksum, and the attributes of its first record with samples."""
    nodes = profile.nodes
    youngest_first = ~np.arange(nodes.size, dtype=np.uint64)
    walk = DepthFirst.of(nodes.parents, youngest_first * nodes.inlined).order[1:]
    flat.nodes.attributes[places[walk]] = nodes.attributes[walk]
    for column, has_it in (("checksums", nodes.checksums), ("attributes", nodes.totals)):
        sources = walk[has_it[walk] > 0][::-1]  # of several assignments, the last one stays
        getattr(flat.nodes, column)[places[sources]] = getattr(nodes, column)[sources]
