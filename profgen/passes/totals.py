"""Corrections that llvm-profgen makes to counts once everything is counted."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from profgen.model.drafts import with_nodes
from profgen.model.row_loops import sums_at
from profgen.model.sample import SampleProfile
from profgen.model.trees import subtree_sums


def raised_to_call_counts(profile: SampleProfile) -> SampleProfile:
    """A line ran at least as often as it called. Totals and inlined records do not follow."""
    bodies, calls = profile.bodies, profile.calls
    places = profile.body_rows(calls.nodes, calls.locations)
    places[profile.nodes.inlined[calls.nodes]] = -1
    called, _ = sums_at(places, calls.counts, len(bodies.counts))
    return replace(profile, bodies=bodies._replace(counts=np.maximum(bodies.counts, called)))


def with_summed_totals(profile: SampleProfile) -> SampleProfile:
    """Each total becomes the sum of the record's counts and of those inlined into it."""
    own, _ = sums_at(profile.bodies.nodes, profile.bodies.counts, profile.nodes.size)
    return with_nodes(profile, totals=subtree_sums(profile.nodes.inline_parents(), own))
