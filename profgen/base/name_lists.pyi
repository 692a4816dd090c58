from collections.abc import Callable

from profgen.base.arrays import Indices

class NameList:
    def __init__(
        self, names: list[str] | list[bytes], encode: Callable[[str], bytes] | None = None
    ) -> None:
        """`names` must not change while this is in use. Text other than ASCII needs `encode`."""

    def order(self) -> Indices:
        """Their indices, by the names' bytes."""

    def terminated(self, order: Indices) -> bytes | None:
        """These names, each followed by a NUL. None if one is empty, or has a NUL itself."""
