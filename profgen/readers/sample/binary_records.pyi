from profgen.base.arrays import Bytes, Indices
from profgen.readers.sample.rows import ProfileRows

class SectionReader:
    """The cursor, for Python: it reads from `start` to the end of `data`."""

    def __init__(self, data: Bytes, start: int = 0) -> None: ...
    @property
    def position(self) -> int: ...
    @property
    def remaining(self) -> int: ...
    def number(self) -> int:
        """An unsigned LEB128 number."""

    def word(self) -> int:
        """A number of 8 bytes."""

    def take(self, size: int) -> bytes: ...
    def name(self) -> str:
        """Text that ends in a NUL."""

    def names(self, count: int) -> list[str]: ...

class RecordReader(ProfileRows):
    def __init__(
        self, names: Indices, *, flat_contexts: bool = False, vtables: bool = False
    ) -> None:
        """`names` has the profile's number for each entry of the file's name table."""

    def read_contexts(self, section: SectionReader) -> None: ...
    def read_functions(self, section: SectionReader) -> None: ...
    def read_metadata(self, section: SectionReader, *, checksums: bool, attributes: bool) -> None:
        """Entries for functions that the profile lacks are read and dropped."""
