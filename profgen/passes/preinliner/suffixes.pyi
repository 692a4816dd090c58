from profgen.base.arrays import U64, Indices
from profgen.model.sample import Nodes
from profgen.passes.preinliner.sizes import FrameChain

class Suffixes:
    def __init__(
        self, nodes: Nodes, leaves: Indices, sizes: U64, ranks: U64, leaf_ranks: U64
    ) -> None:
        """The ranks are those of each node's caller's frame, and of its own as a leaf."""

    def size(self, frames: FrameChain) -> int:
        """That of the longest known stack that the frames end in, or else of a related stack."""
