from writers.sample.order import FileOrder

def encode_functions(order: FileOrder, max_count: int, *, timestamps: bool) -> bytes:
    """Names are indices into a table of the empty name and then `order.names`."""
