"""llvm-profgen's order of the children of a context, which decides ties."""

from __future__ import annotations

from profgen.base.arrays import U64
from profgen.model.location import discriminators_of, offsets_of


def sibling_ranks(sites: U64, guids: U64) -> U64:
    """It keeps children in a map ordered by this hash of their call site and name."""
    return guids + 33 * (discriminators_of(sites) << 32 | offsets_of(sites))
