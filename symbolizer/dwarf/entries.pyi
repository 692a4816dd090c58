import numpy as np

from symbolizer.arrays import Bytes, Rows

RANGE: np.dtype[np.void]  # start, end, owner
SUBROUTINE: np.dtype[np.void]  # offset, parent, call_line, discriminator, is_inlined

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
    linkage_name: str | None
    name: str | None  # not looked for once there is a linkage name
    line: int
    file: int
    file_unit: Unit | None  # whose line table numbers `file`

class Entries:
    units: list[Unit]
    def __init__(
        self, buffers: dict[str, Bytes], is_split: bool = ..., supplement: Entries | None = ...
    ) -> None: ...
    def describe(self, offset: int) -> Description: ...

def read_aranges(data: Bytes) -> Rows: ...
