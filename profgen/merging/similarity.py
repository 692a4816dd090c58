"""How alike two profiles are.

Each count is divided by the sum of its profile. The similarity is the sum, over all counts, of the
smaller of the two shares: 1 for profiles that differ by a factor at most, 0 for disjoint ones.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass

from profgen.base.errors import ProfgenError
from profgen.merging.kinds import Kind

Counts = Mapping[Hashable, int]
"""The counts of one function that are not 0, by a key that tells their place."""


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


def require_counts(
    profiles: list[dict[str, Counts]], paths: tuple[str, str]
) -> list[dict[str, Counts]]:
    for functions, path in zip(profiles, paths, strict=True):
        if not functions:
            raise no_counts(path)
    return profiles


def no_counts(path: str) -> ProfgenError:
    return ProfgenError(f"{path}: the profile has no counts to compare; record it again")


def compare(kind: Kind, base: dict[str, Counts], test: dict[str, Counts]) -> Overlap:
    totals = [sum(sum(counts.values()) for counts in each.values()) for each in (base, test)]
    scale = math.prod(totals)
    common, differing = 0, []
    for name in base.keys() | test.keys():
        ours, theirs = base.get(name, {}), test.get(name, {})
        our_sum, their_sum = sum(ours.values()), sum(theirs.values())
        shared = _common(ours, theirs, *totals)
        common += shared
        if apart := our_sum * totals[1] + their_sum * totals[0] - 2 * shared:
            alone = _common(ours, theirs, our_sum, their_sum) / (our_sum * their_sum or 1)
            shares = our_sum / totals[0], their_sum / totals[1]
            differing.append(FunctionOverlap(name, *shares, alone, apart / (2 * scale)))
    differing.sort(key=lambda function: (-function.difference, function.name))
    both = len(base.keys() & test.keys())
    only = len(base) - both, len(test) - both
    return Overlap(kind, common / scale, totals[0], totals[1], both, *only, differing)


def _common(base: Counts, test: Counts, base_total: int, test_total: int) -> int:
    """The sum of the smaller shares, times both totals. Integers keep a full match at exactly 1."""
    shared = base.keys() & test.keys()
    return sum(min(base[key] * test_total, test[key] * base_total) for key in shared)
