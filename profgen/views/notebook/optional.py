"""The packages that only notebooks need."""

from collections.abc import Iterator
from contextlib import contextmanager

from profgen.base.errors import ProfgenError


class MissingExtra(ProfgenError, ImportError):
    """Caught by those who expect either."""


@contextmanager
def notebook_extra() -> Iterator[None]:
    """Wraps an import of pandas or plotly."""
    try:
        yield
    except ImportError as error:
        raise MissingExtra(f"{error}; run: pip install pandas plotly nbformat") from error
