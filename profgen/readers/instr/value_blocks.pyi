import numpy as np
from numpy.typing import NDArray

def find_blocks(data: bytes, position: int, count: int, big_endian: bool) -> NDArray[np.int64]: ...
def read_blocks(
    data: bytes, starts: NDArray[np.int64], big_endian: bool
) -> tuple[NDArray[np.int64], list[NDArray[np.uint64]]]: ...
