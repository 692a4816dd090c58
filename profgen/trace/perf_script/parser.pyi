from collections.abc import Callable

from profgen.trace.sinks.sink import Sink

class ScriptParser:
    line: int
    unreadable_lines: int
    first_unreadable_line: int
    cut_samples: int
    is_cut: bool
    def __init__(self, sink: Sink, on_event: Callable[[bytes], bool]) -> None: ...
    def add_task(self, task: int) -> None: ...
    def feed(self, lines: memoryview) -> None: ...
    def finish(self, rest: bytes) -> None: ...
