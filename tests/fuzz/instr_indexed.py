"""Indexed instrumentation profiles."""

from tests.fuzz.instr_raw import run
from tests.instr.cases import INDEXED

__all__ = ["run", "seeds"]


def seeds() -> list[bytes]:
    return [path.read_bytes() for path in sorted(INDEXED.iterdir())]
