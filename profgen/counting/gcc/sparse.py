"""Keeps GCC from taking code for cold that a short recording has merely missed.

GCC optimizes a block for size, and inlines nothing into it, unless its count is above 1.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from profgen.base.arrays import exact_sum
from profgen.model.drafts import with_nodes
from profgen.model.sample import SampleProfile

# The share of counts that were seen once estimates the share that was not seen (Good-Turing).
SPARSE_SHARE = 0.001
FEWEST_SINGLES = 1000  # for that estimate to mean anything
SCALE = 100
LOWEST_WARM_COUNT = 2


def warm_missed_lines(profile: SampleProfile) -> SampleProfile:
    """In a sparse profile, makes the zeros of sampled functions unlikely instead of cold."""
    nodes, _, counts = profile.bodies
    if np.count_nonzero(counts == 1) < max(FEWEST_SINGLES, SPARSE_SHARE * exact_sum(counts)):
        return profile
    ran = np.zeros(profile.nodes.size, bool)
    ran[nodes[counts > 0]] = True
    warmed = np.maximum(counts * SCALE, ran[nodes] * np.uint64(LOWEST_WARM_COUNT))
    return replace(
        with_nodes(profile, heads=profile.nodes.heads * SCALE),
        bodies=profile.bodies._replace(counts=warmed),
        calls=profile.calls._replace(counts=profile.calls.counts * SCALE),
    )
