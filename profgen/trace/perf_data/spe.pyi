from profgen.trace.batch import Batch
from profgen.trace.perf_data.epochs import Epochs

class SpeDecoder:
    """`clock` is the shift, the factor, the zero, and for a short counter its cycles and mask."""

    branches: int
    def __init__(self, epochs: Epochs, event: int, clock: tuple[int, ...]) -> None: ...
    def start(self, thread: int) -> None: ...
    def decode(self, data: memoryview, batch: Batch) -> None: ...
