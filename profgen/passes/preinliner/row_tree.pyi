import numpy as np
from numpy.typing import NDArray

from profgen.base.arrays import U64, Column, Indices
from profgen.passes.table import ContextTable

UNPLACED: int

class RowTree:
    nodes: NDArray[np.int32]  # the node of each row, or UNPLACED
    # `steps` numbers each row's call site and function. `children` are the rows but the root,
    # by parent and then in sibling order.
    def __init__(
        self,
        table: ContextTable,
        steps: Indices,
        children: Indices,
        first_ranks: Column,
        first_counts: U64,
    ) -> None: ...
    def breadth_first(self) -> Indices: ...
    def children_by_step(self, rows: list[int]) -> dict[int, list[int]]: ...
    # Returns the first of the rows that has samples.
    def place(self, rows: list[int], node: int) -> int | None: ...
    # The head count, the count at the lowest location, the total, and the calls by the caller.
    def sums(self, rows: list[int]) -> tuple[int, int, int, int]: ...
