import numpy as np
from numpy.typing import NDArray

from profgen.base.arrays import Addresses, Bytes

class Sweeper:
    def __init__(
        self, decode_next: int, handle: int, is_x86: bool, kinds: NDArray[np.uint8]
    ) -> None: ...
    def targets(self, section: Bytes, base: int, addresses: Addresses) -> Addresses: ...
