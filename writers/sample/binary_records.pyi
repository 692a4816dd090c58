from collections.abc import Iterable

from profgen.base.arrays import Indices
from writers.sample.order import FileOrder

def ulebs(numbers: Iterable[int]) -> bytes:
    """Each as unsigned LEB128."""

def encode_contexts(order: FileOrder) -> bytes: ...
def encode_functions(order: FileOrder, *, vtables: bool) -> tuple[bytes, Indices]:
    """The records, and where each node's starts."""

def encode_metadata(order: FileOrder, *, checksums: bool, attributes: bool) -> bytes: ...
