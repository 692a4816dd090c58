import numpy as np
from numpy.typing import NDArray

def counts_below(
    values: NDArray[np.uint64], limits: NDArray[np.uint64], or_equal: bool = False
) -> NDArray[np.intp]:
    """For each limit, how many of the ascending values lie below it."""
