"""The one exception that this package raises for bad input."""


class EncodingError(Exception):
    """A profile that the chosen format cannot hold."""
