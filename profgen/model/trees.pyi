"""Parents come before their children, and a root has the parent -1."""

from profgen.base.arrays import U64, Column, Flags, Indices

def subtree_sums(parents: Indices, values: Column) -> U64:
    """Each node's value plus those of all below it. Sums saturate."""

def path_sums(parents: Indices, values: Column) -> Indices:
    """Each node's value plus those of all above it."""

def elder_sums(parents: Indices, values: Indices, by_age: Indices) -> Indices:
    """For each node, the sum of the values of the siblings that come before it in `by_age`."""

def nearest_marked(parents: Indices, marks: Flags) -> Indices:
    """Each node itself if it is marked, or else its nearest marked ancestor, or else -1."""

def outermost(order: Indices, sizes: Indices, keys: Indices) -> Flags:
    """The nodes without an ancestor of the same key. `order` and `sizes` are a DepthFirst's."""

def stale_records(parents: Indices, places: Indices, checksums: U64) -> Flags:
    """Which nodes describe other code than the first that went to their place, or lie below one.

    The first checksum that is not 0 stays, as in LLVM. A place of -1 is not looked at.
    """
