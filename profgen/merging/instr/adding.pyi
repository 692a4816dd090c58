from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from profgen.base.arrays import U64, Indices
from profgen.model.instr import InstrProfile, Values

class Mismatch(IntEnum):
    NONE = 0
    COUNTER_COUNT = 1
    MARK = 2
    BITMAP_SIZE = 3
    SITE_COUNT = 4

def add_counters(
    profile: InstrProfile,
    rows: Indices,
    weight: int,
    row_sizes: Indices,
    row_starts: Indices,
    additions: Indices,
    sums: U64,
    bitmap_sums: NDArray[np.uint8],
) -> tuple[NDArray[np.uint8], list[int]]: ...

class ValueSums:
    def __init__(self, kind: int) -> None: ...
    def add(
        self,
        profile: InstrProfile,
        rows: Indices,
        weight: int,
        row_sizes: Indices,
        row_starts: Indices,
        mismatches: NDArray[np.uint8],
    ) -> list[int]: ...
    def values(self) -> Values: ...
