"""Keeps GCC from taking code for cold that a short recording has merely missed.

GCC optimizes a block for size, and inlines nothing into it, unless its count is above 1.
"""

from __future__ import annotations

from profgen.model.sample import SampleProfile

# The share of counts that were seen once estimates the share that was not seen (Good-Turing).
SPARSE_SHARE = 0.001
FEWEST_SINGLES = 1000  # for that estimate to mean anything
SCALE = 100
LOWEST_WARM_COUNT = 2


def warm_missed_lines(profile: SampleProfile) -> None:
    """In a sparse profile, makes the zeros of sampled functions unlikely instead of cold."""
    counts = [count for samples in profile.walk() for count in samples.body.values()]
    if counts.count(1) < max(FEWEST_SINGLES, SPARSE_SHARE * sum(counts)):
        return
    for samples in profile.walk():
        samples.head *= SCALE
        if any(samples.body.values()):
            samples.body = {at: n * SCALE or LOWEST_WARM_COUNT for at, n in samples.body.items()}
        for location, targets in samples.calls.items():
            samples.calls[location] = {name: count * SCALE for name, count in targets.items()}
