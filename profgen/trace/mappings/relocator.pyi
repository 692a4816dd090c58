from profgen.base.arrays import U64
from profgen.trace.mappings.address_space import AddressSpace
from profgen.trace.sites import Sites

class Relocator:
    contested: int
    def __init__(
        self, space: AddressSpace, sites: Sites, files: list[str], file_ranges: U64
    ) -> None: ...
    def guessed_frames(self) -> tuple[U64, U64]: ...
