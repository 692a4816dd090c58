"""The cutoff entries of a summary, from a column of counts."""

from __future__ import annotations

import numpy as np

from profgen.base.arrays import U64, exact_sum
from profgen.model.summary import CUTOFF_SCALE, CUTOFFS, CutoffEntry


def cutoff_entries(counts: U64) -> tuple[CutoffEntry, ...]:
    """An entry for each of CUTOFFS. Equal counts are taken all together or not at all."""
    rising, total = np.sort(counts), exact_sum(counts)
    reached = rising[::-1].cumsum(dtype=object if total >> 64 else np.uint64)
    entries = []
    for cutoff in CUTOFFS:
        least = taken = 0
        if wanted := total * cutoff // CUTOFF_SCALE:
            least = int(rising[-1 - reached.searchsorted(np.array(wanted, reached.dtype))])
            taken = len(rising) - int(rising.searchsorted(np.uint64(least)))
        entries.append(CutoffEntry(cutoff, least, taken))
    return tuple(entries)
