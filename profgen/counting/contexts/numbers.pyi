from profgen.base.arrays import U64, Flags, Indices
from profgen.model.node_numbers import NodeNumbers

class ContextNumbers(NodeNumbers):
    def number_contexts(
        self,
        tree: tuple[Indices, Indices, Indices, Flags, U64],
        calls: tuple[Indices, Indices, Indices],
        stacks: Indices,
        instances: Indices,
        max_period: int,
        max_depth: int,
    ) -> Indices:
        """The kernel of `stacks.contexts_of`.

        `tree` has each instance's parent, name, site and whether it is cut, and then the locations.
        """
