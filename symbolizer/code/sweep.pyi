import numpy as np
from numpy.typing import NDArray

from profgen.base.arrays import Addresses, Bytes

class Sweeper:
    def __init__(
        self, decode_next: int, handle: int, is_x86: bool, kinds: NDArray[np.uint8]
    ) -> None: ...
    def sweep(
        self, section: Bytes, base: int, start: int, end: int
    ) -> tuple[Addresses, NDArray[np.uint8], NDArray[np.uint8], int]: ...
    def targets(self, section: Bytes, base: int, addresses: Addresses) -> Addresses: ...
