from array import array

def all_within(addresses: array[int], bounds: array[int]) -> bool:
    """`bounds` has the start and end of each range, in rising order."""

def branch_entries(branches: array[int]) -> bytes:
    """Sources and targets, oldest first, as perf prints a branch stack: newest first."""
