from profgen.base.arrays import U64, Flags, Indices

class NodeNumbers:
    """Starts with ROOT alone. A key that has not been seen gets the next number."""

    def children(self, parents: Indices, sites: U64, names: Indices) -> Indices:
        """The nodes that these nodes call."""

    def graft(self, parents: Indices, sites: U64, names: Indices, inlined: Flags) -> Indices:
        """The node for each row of a draft's tree, or NO_NODE for a row that it drops."""

    def columns(self) -> tuple[Indices, U64, Indices, Flags]:
        """The keys of all nodes."""
