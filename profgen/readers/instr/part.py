"""What every reader yields: one whole, validated profile, in columns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from profgen.base.arrays import U64, Indices, expand
from profgen.model.instr import Flag, Identity, Trace, ValueKind

Values = U64
"""The values of one kind, in three rows: site (numbered through all records), value and count."""

# The columns of Layout.sizes. The sites of value kind k are in column SITES + k.
COUNTERS, BITMAP, SITES = 0, 1, 2
COLUMNS = SITES + len(ValueKind)


@dataclass(frozen=True, eq=False)
class Layout:
    """What a binary fixes, and all its runs share: its records, without their counts."""

    identities: list[Identity]
    sizes: Indices  # a row for each record


@dataclass(eq=False)
class Part:
    """Counters and bitmap bytes stand back to back, in the order of the layout's records."""

    flags: Flag
    layout: Layout
    counters: U64
    bitmap: NDArray[np.uint8]
    values: Sequence[Values]  # by kind
    versions: range  # the indexed versions that may suit the compiler behind this profile
    binary_ids: Sequence[bytes] = ()
    vtable_names: Sequence[str] = ()
    first_calls: tuple[int, ...] = ()  # a raw profile's trace, which has no weight yet
    traces: list[Trace] = field(default_factory=list)
    traces_seen: int = 0


def starts_of(sizes: Indices) -> Indices:
    """Where each of these runs starts, if they stand back to back."""
    return np.cumsum(sizes, axis=0) - sizes


def spread(starts: Indices, sizes: Indices) -> Indices:
    """Every index of these runs: starts 10 and 4 with sizes 2 and 3 give 10, 11, 4, 5, 6."""
    return expand(starts, starts + sizes)[1]
