def decode_numbers(data: bytes, start: int, limit: int) -> tuple[list[int], int]:
    """At most `limit` numbers from `start` on, and the position after the last.

    Stops before a number that is cut off or does not fit 64 bits.
    """
