from profgen.base.arrays import U64, Flags, Indices

def lift_entry_counts(
    parents: Indices, sites: U64, locations: U64, counts: U64, ran: Flags
) -> None:
    """Turns the `counts` at each node's first location into entry counts. Changes `locations`."""

def exchange_totals(callers: Indices, removed: U64, added: U64, totals: U64) -> None:
    """Row by row, takes `removed` from the caller's total, down to 0, and then adds `added`."""

def absorb_calls(
    callees: Indices, callers: Indices, body_rows: Indices, calls: U64, counts: U64, totals: U64
) -> None:
    """Row by row, adds a callee's total to its caller's, less the `calls` that no longer run.

    Those are also taken from `counts`, at the body row of the call if it is not -1.
    """
