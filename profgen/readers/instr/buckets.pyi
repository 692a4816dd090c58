import numpy as np
from numpy.typing import NDArray

from profgen.base.arrays import U64

def read_buckets(
    data: bytes, start: int, end: int, names: int, has_bitmaps: bool
) -> tuple[list[bytes], U64, U64, NDArray[np.uint8]]: ...
