"""The one exception that profgen raises for bad input."""

from collections.abc import Iterator
from contextlib import contextmanager

from symbolizer.errors import BinaryError
from writers.errors import EncodingError


class ProfgenError(Exception):
    """Input that cannot be used. The message is one line: the file, the cause and the remedy."""


@contextmanager
def as_profgen_error() -> Iterator[None]:
    """Wraps public entry points, so that callers need to catch one exception only."""
    try:
        yield
    except (BinaryError, EncodingError) as error:
        raise ProfgenError(str(error)) from error
