"""The one exception that this package raises for bad input."""


class BinaryError(Exception):
    """A binary or debug file that cannot be used. The message names file, cause and remedy."""
