"""How far a profile is likely to be from that of an endless recording.

The measure is `profgen overlap`'s, on the code's bytes instead of its lines: that needs no debug
info, and is the same for every kind of profile.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from profgen.base.arrays import ordered, rows
from profgen.model.counters import CounterKind, Counters
from profgen.model.row_loops import sums_at
from profgen.model.sample import SampleProfile
from profgen.options import MILLION

WANTED_SIMILARITY = 0.95
MIN_SAMPLES = 30  # fewer may agree with each other by chance
MIN_DEALT_SHARE = 0.9  # of the counts; the rest is from saved counters
TIMER_BLOCK_SIZE = 16  # the flow estimate evens samples out over about so many bytes


class Spans(NamedTuple):
    """The spans of one binary's code between the ends of its ranges."""

    bytes_run: NDArray[np.float64]  # a row for each quarter of the samples
    samples: int
    is_whole: bool


class Verdict(NamedTuple):
    similarity: float
    longer: float  # times as long as this recording, for WANTED_SIMILARITY; 1 if it is enough


def spans_of(counters: Counters) -> Spans:
    is_timer = counters.kind is CounterKind.TIMER
    firsts, lasts, counts, samples = counters.quarters
    used = np.flatnonzero((lasts == 0) == is_timer)
    firsts, ends, counts = firsts[used], lasts[used] + 1, counts[:, used]
    if is_timer:
        firsts -= firsts % TIMER_BLOCK_SIZE
        ends = firsts + TIMER_BLOCK_SIZE
    edges = np.append(firsts, ends)
    order = ordered([edges])
    sizes = np.diff(edges[order])
    runs = np.cumsum(np.hstack([counts, -counts])[:, order], axis=1)[:, :-1]
    kept = np.flatnonzero((sizes > 0) & runs.any(axis=0))
    is_whole = is_timer or counts.sum() >= MIN_DEALT_SHARE * counters.ranges.total
    return Spans(runs[:, kept] * sizes[kept], samples, bool(is_whole))


def verdict(by_binary: Sequence[Spans]) -> Verdict | None:
    """None if the samples are not known one by one."""
    samples = max((spans.samples for spans in by_binary), default=0)
    if not samples or not all(spans.is_whole for spans in by_binary):
        return None
    quarters = np.hstack([spans.bytes_run for spans in by_binary])
    whole = quarters.sum(axis=0)
    if not whole.any():
        return None
    # Where counts are large, two halves are twice as far apart as their sum is from the truth.
    halves = [quarters[0] + other for other in quarters[1:]]
    distance = sum(_distance(half, whole - half) for half in halves) / len(halves) / 2
    # They understate it where code is seen only once. If all is, the two terms add up to 1.
    rare = whole[np.count_nonzero(quarters, axis=0) == 1].sum() / whole.sum()
    distance = min(float(distance + rare**2 / 2), 1)
    # The distance falls with the square root of the length.
    longer = max((distance / (1 - WANTED_SIMILARITY)) ** 2, MIN_SAMPLES / samples, 1)
    return Verdict(1 - distance, longer)


def _distance(left: NDArray[np.float64], right: NDArray[np.float64]) -> float:
    if not (left.any() and right.any()):
        return 1
    return float(abs(left / left.sum() - right / right.sum()).sum()) / 2


def density(profile: SampleProfile, cutoff: int) -> float:
    """The mean count per line of the least dense function within `cutoff` of all counts."""
    owners = profile.nodes.tops()[profile.bodies.nodes]
    sums, _ = sums_at(owners, profile.bodies.counts, profile.nodes.size)
    lines = np.bincount(owners, minlength=profile.nodes.size)
    functions = [(total / size, total) for total, size in rows([sums[lines > 0], lines[lines > 0]])]
    functions.sort(key=lambda function: (-function[0], function[1]))
    missing = sum(total for _, total in functions) * cutoff // MILLION
    result = 0.0
    for function_density, total in functions:
        if missing <= 0:
            break
        result, missing = function_density, missing - total
    return result
