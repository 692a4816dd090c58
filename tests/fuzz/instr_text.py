"""Instrumentation profiles in text."""

from tests.fuzz.instr_raw import run
from tests.instr.cases import PROFRAW, RULES

__all__ = ["run", "seeds"]


def seeds() -> list[bytes]:
    paths = sorted([*PROFRAW.glob("expected/clang22-*"), *RULES.iterdir()])
    return [path.read_bytes() for path in paths]
