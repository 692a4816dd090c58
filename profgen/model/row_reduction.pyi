from profgen.base.arrays import Column, Flags, Indices
from profgen.model.sample import Bodies, Targets

def reduce_rows(
    table: Bodies | Targets, places: Indices, overflowed: Flags, *, highest: bool
) -> list[Column]:
    """The columns with each node moved to its place, and distinct rows in ascending order.

    Place -1 drops a row. Counts add up, and mark a place in `overflowed` if they saturate; with
    `highest`, the highest stays instead. Columns that do not change may be the table's own.
    """
