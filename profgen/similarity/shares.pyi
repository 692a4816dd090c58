import numpy as np
from numpy.typing import NDArray

from profgen.base.arrays import U64, Indices

def compare_shares(
    base: U64,
    test: U64,
    functions: Indices,
    base_total: int,
    test_total: int,
    distances: NDArray[np.float64],
    sides: NDArray[np.uint8],
) -> int: ...
