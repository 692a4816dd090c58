from collections.abc import Callable

from profgen.base.arrays import U64

def guid_of_bytes(name: bytes) -> int: ...
def guids(names: list[str] | list[bytes], encode: Callable[[str], bytes] | None = None) -> U64:
    """The arguments are those of a NameList."""
