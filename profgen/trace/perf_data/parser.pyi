from collections.abc import Iterable, Sequence

from profgen.base.arrays import U64
from profgen.trace.batch import Batch, Names
from profgen.trace.perf_data.header import PerfEvent

class DataParser:
    samples: int
    orphans: int  # samples of an event that the file does not describe
    def __init__(self, wanted_types: Iterable[int]) -> None: ...
    def describe(
        self,
        events: Sequence[PerfEvent],
        names: Names,
        change_times: U64,
        change_ranks: U64,
        timed: bool,
    ) -> None: ...
    def walk(self, data: memoryview, position: int, batch: Batch) -> int: ...
    def finish(self, batch: Batch) -> None: ...
