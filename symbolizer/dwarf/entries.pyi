import numpy as np
from numpy.typing import NDArray

from profgen.base.arrays import Addresses, Bytes, Rows

RANGE: np.dtype[np.void]  # start, end, owner
SUBROUTINE: np.dtype[np.void]  # offset, parent, call_line, discriminator

class Unit:
    offset: int
    name: str | None
    directory: str | None
    line_offset: int | None
    dwo_id: int | None
    dwo_name: str | None
    def attach(self, skeleton: Unit) -> None: ...
    def ranges(self) -> Rows: ...
    def subroutines(self, inlined: bool) -> tuple[Rows, Rows]: ...

class Description:
    name: str | None  # a linkage name anywhere along the references, or else the plain name
    line: int
    file: int
    file_unit: Unit | None  # whose line table numbers `file`

class Entries:
    units: list[Unit]
    def __init__(
        self, buffers: dict[str, Bytes], is_split: bool = ..., supplement: Entries | None = ...
    ) -> None: ...
    def describe(self, offset: int) -> Description: ...
    def names_and_lines(
        self, offsets: Addresses
    ) -> tuple[list[str | None], NDArray[np.uint32]]: ...

def read_aranges(data: Bytes) -> Rows: ...
