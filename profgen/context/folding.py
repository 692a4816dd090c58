"""Shortens lists of callers: folds recursion and limits depth."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TypeVar

Caller = TypeVar("Caller", bound=Hashable)

UNLIMITED = -1


def shorten(callers: tuple[Caller, ...], max_period: int, max_depth: int) -> tuple[Caller, ...]:
    """`callers` go from the outermost inwards; the innermost are kept."""
    callers = fold_recursion(callers, max_period)
    return callers if max_depth == UNLIMITED else callers[max(len(callers) - max_depth, 0) :]


def fold_recursion(callers: tuple[Caller, ...], max_period: int) -> tuple[Caller, ...]:
    """`a a b c b c d` becomes `a b c d`. As in llvm-profgen, each period gets one scan."""
    repeats = len(callers) - len(set(callers))
    period = 1
    while period <= min(len(callers) // 2, repeats) and not 0 <= max_period < period:
        folded = _fold_period(callers, period)
        repeats -= len(callers) - len(folded)
        callers, period = folded, period + 1
    return callers


def _fold_period(callers: tuple[Caller, ...], period: int) -> tuple[Caller, ...]:
    kept: list[Caller] = []
    start = copied = 0
    while start + 2 * period <= len(callers):
        # Comparing backwards lets a mismatch rule out every window that holds it.
        index = start + period - 1
        while index >= start and callers[index] == callers[index + period]:
            index -= 1
        if index < start:
            kept += callers[copied:start]
            start = copied = start + period
        else:
            start = index + 1
    return (*kept, *callers[copied:]) if copied else callers
