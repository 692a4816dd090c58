from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from profgen.base.arrays import Addresses, Flags, Indices
from symbolizer.code.code_map import CodeSection
from symbolizer.code.sweep import Sweeper

class Stretches:
    undecodable_bytes: int

    def __init__(
        self,
        sweeper: Sweeper,
        sections: Sequence[CodeSection],
        bounds: tuple[Addresses, Addresses],
        section_numbers: Indices,
        amend: Callable[[int, Addresses, NDArray[np.uint8]], None],
        is_amended: Flags,
        mark: bytes,
    ) -> None:
        """`amend` may change the kinds of a new stretch, given its index, addresses and kinds.

        It gets those that are marked in `is_amended`, and those with the bytes of `mark`, if any.
        """

    def within(
        self, starts: Addresses, ends: Addresses
    ) -> tuple[Addresses, NDArray[np.uint8], NDArray[np.uint8]]:
        """The addresses, sizes and kinds in these half-open ranges, which ascend apart."""
