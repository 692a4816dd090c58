"""How alike two profiles are.

Each count is divided by the sum of its profile. The similarity is the sum, over all counts, of the
smaller of the two shares: 1 for profiles that differ by a factor at most, 0 for disjoint ones.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from profgen.base.arrays import U64, Indices, exact_sum, groups
from profgen.base.errors import ProfgenError
from profgen.merging.kinds import Kind
from profgen.similarity.shares import compare_shares

ROUNDING = 1e-6  # more than a sum of floats can be off by, relatively


class PairedCounts(NamedTuple):
    """A row for each place in the code, with its count in both profiles, or 0. In any order."""

    base: U64
    test: U64
    functions: Indices  # small numbers that tell which function the place is in
    name_of: Callable[[int], str]


@dataclass(frozen=True)
class FunctionOverlap:
    name: str
    base_share: float
    test_share: float
    similarity: float  # of this function alone
    difference: float  # its part of 1 - the profiles' similarity


@dataclass(frozen=True)
class Overlap:
    kind: Kind
    similarity: float
    base_total: int
    test_total: int
    functions_in_both: int
    functions_only_in_base: int
    functions_only_in_test: int
    differing: list[FunctionOverlap]  # the largest difference first


def no_counts(path: str) -> ProfgenError:
    return ProfgenError(f"{path}: the profile has no counts to compare; record it again")


def compare(kind: Kind, counts: PairedCounts, top: int | None) -> Overlap:
    """Neither profile may be without counts. The `top` most differing functions are listed."""
    base, test, functions, name_of = counts
    totals = exact_sum(base), exact_sum(test)
    distances = np.zeros(functions.max() + 1)
    sides = np.zeros(len(distances), np.uint8)
    common = compare_shares(base, test, functions, *totals, distances, sides)

    places = np.flatnonzero(_among_largest(distances, top)[functions])
    differing = [
        _function_overlap(name_of(function), base[places[own]], test[places[own]], *totals)
        for function, own in groups(functions[places])
    ]
    differing.sort(key=lambda function: (-function.difference, function.name))

    _, only_base, only_test, both = np.bincount(sides, minlength=4).tolist()
    similarity = common / (totals[0] * totals[1])
    return Overlap(kind, similarity, *totals, both, only_base, only_test, differing[:top])


def _among_largest(distances: NDArray[np.float64], top: int | None) -> NDArray[np.bool_]:
    """Which distances are not 0 and may be among the `top` largest, but for rounding."""
    least = 0.0
    if top is not None and top < len(distances):
        least = np.sort(distances)[-max(top, 1)] * (1 - ROUNDING)
    return distances > least


def _function_overlap(
    name: str, base: U64, test: U64, base_total: int, test_total: int
) -> FunctionOverlap:
    """Shares are scaled to integers, which keeps a full match at exactly 1."""
    ours, theirs = base.tolist(), test.tolist()

    def common(our_total: int, their_total: int) -> int:
        pairs = zip(ours, theirs, strict=True)
        return sum(min(our * their_total, their * our_total) for our, their in pairs)

    our_sum, their_sum = sum(ours), sum(theirs)
    alone = common(our_sum, their_sum) / (our_sum * their_sum or 1)
    apart = our_sum * test_total + their_sum * base_total - 2 * common(base_total, test_total)
    shares = our_sum / base_total, their_sum / test_total
    return FunctionOverlap(name, *shares, alone, apart / (2 * base_total * test_total))
