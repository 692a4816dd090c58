from collections.abc import Iterable, Iterator

from profgen.base.arrays import U64, Indices

UNLIMITED: int

def shortened_stacks(
    parents: Indices, calls: U64, contexts: Iterable[int], max_period: int, max_depth: int
) -> Iterator[tuple[int, ...]]:
    """The calls that lead to each context, outermost first. A root is its own parent."""
