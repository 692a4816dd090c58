from profgen.base.arrays import U64, Indices
from profgen.model.instr import InstrProfile

def append_buckets(
    file: bytearray, profile: InstrProfile, order: Indices, has_bitmaps: bool, offsets: U64
) -> None: ...
