import numpy as np
from numpy.typing import NDArray

def read_buckets(
    data: bytes, start: int, end: int, names: int, has_bitmaps: bool
) -> tuple[NDArray[np.uint64], bytes, NDArray[np.uint64], NDArray[np.uint8]]: ...
