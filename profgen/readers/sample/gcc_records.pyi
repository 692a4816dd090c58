from profgen.base.arrays import Bytes, Indices
from profgen.readers.sample.rows import ProfileRows

class GccReader(ProfileRows):
    def __init__(self, names: Indices) -> None:
        """`names` has the profile's number for each entry of the file's name table."""

    def read_functions(self, data: Bytes, start: int, count: int, *, timestamps: bool) -> int:
        """Returns where they end."""
