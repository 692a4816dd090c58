from profgen.base.arrays import U64, Indices

class RecordIndex:
    names: list[bytes]
    def add(self, names: list[bytes], guids: U64, hashes: U64) -> tuple[Indices, Indices]: ...
