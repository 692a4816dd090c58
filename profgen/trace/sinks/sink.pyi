class Names:
    names: list[str]
    def number(self, name: bytes) -> int: ...

class Sink:
    events: Names
    files: Names
