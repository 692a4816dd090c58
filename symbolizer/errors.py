"""The one exception that this package raises for bad input."""

from collections.abc import Iterator
from contextlib import contextmanager


class BinaryError(Exception):
    """A binary or debug file that cannot be used. The message names file, cause and remedy."""


@contextmanager
def reading(path: str, what: str) -> Iterator[None]:
    """Turns a kernel's complaint about `what` into an error that names the file."""
    try:
        yield
    except ValueError as error:
        raise BinaryError(f"{path}: damaged {what}: {error}; rebuild or copy it again") from error
