from profgen.base.arrays import U64, Flags, Indices
from profgen.model.sample import Nodes
from profgen.model.walks import Children
from profgen.passes.entries import FirstLines

UNPLACED: int

class Members:
    nodes: Indices
    """For each context, the trie node that it is a member of, or UNPLACED."""
    may_own: Flags
    """False for a context without a record, or one that was placed behind another that has one."""

    def __init__(
        self, contexts: Nodes, children: Children, steps: Indices, firsts: FirstLines, calls: U64
    ) -> None: ...
    def breadth_first(self) -> Indices:
        """All contexts."""

    def children_by_step(self, members: list[int]) -> dict[int, list[int]]:
        """By ascending step."""

    def place(self, members: list[int], node: int) -> int | None:
        """Notes their node. Returns the first that has a record."""

    def entry_count(self, members: list[int]) -> int:
        """How often their sum was entered, by its own account or by its callers'."""
