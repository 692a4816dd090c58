from profgen.base.arrays import U64, Flags, Indices

def sums_at(places: Indices, counts: U64, size: int) -> tuple[U64, Flags]:
    """The saturated sum at each of `size` places, and which overflowed. -1 is nowhere."""

def search_runs(values: U64, starts: Indices, stops: Indices, wanted: U64) -> Indices:
    """Where each wanted value is within its own ascending run of `values`, or -1."""
