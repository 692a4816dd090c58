from collections.abc import Callable

from profgen.base.arrays import Indices

class NameList:
    def __init__(self, names: list[str], chosen: Indices, encode: Callable[[str], bytes]) -> None:
        """The chosen names, numbered from 0. `names` must not change while this is in use."""

    def order(self) -> Indices:
        """The numbers, by the names' bytes."""

    def terminated(self, order: Indices) -> bytes | None:
        """These names, each followed by a NUL. None if one is empty, or has a NUL itself."""
