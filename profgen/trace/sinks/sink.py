"""What a reader needs of the code that takes its samples."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

from profgen.trace.batch import Batch, Names
from profgen.trace.mappings.changes import Change


class Sink(Protocol):
    """`apply` and `place` are called in the recording's order, by one thread at a time."""

    events: Names
    files: Names

    def apply(self, change: Change) -> None:
        """Takes a change to an address space. Each starts a new epoch."""

    def place(self, batch: Batch) -> None:
        """Does what depends on the order of samples, for those that are new in the batch."""

    def new_counter(self) -> Callable[[Batch], None]:
        """A function for one thread, which counts a batch that has been placed."""
