class Batch:
    channels: set[int]
    parts: dict[int, Batch]
    @property
    def size(self) -> int: ...
    def clear(self) -> None: ...

class Names:
    names: list[str]
    def number(self, name: bytes) -> int: ...
