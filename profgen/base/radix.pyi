import numpy as np
from numpy.typing import NDArray

def sorted_by_bits(numbers: NDArray[np.uint64], low: int) -> NDArray[np.uint64]:
    """Stably, by the bits from `low` up. `numbers` is used up."""
