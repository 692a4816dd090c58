from profgen.base.arrays import Rows

class ScopeTable:
    def __len__(self) -> int: ...
    def rows(self, first: int = ...) -> Rows: ...  # parent, name, call_offset, call_discriminator
