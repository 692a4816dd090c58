"""Makes up for the length of a burst, so that code is not undercounted because it ends bursts."""

from __future__ import annotations

import math
import random

from profgen.recorder.lookahead import WINDOW, Burst, Ending

MOST_FOR_TIME, MOST_FOR_EARLY_END = 4, 64  # factors
BURSTS_AVERAGED = 16


class Weigher:
    def __init__(self) -> None:
        self._early_bursts, self._mean_early_length = 0, 0.0
        self._credit = random.random()

    def weigh(self, burst: Burst, worth: float) -> int:
        """`worth` is the weight of a whole window. Fractions are carried over to the next burst."""
        length = min(max(burst.instructions, 1), WINDOW)
        if burst.ending == Ending.WINDOW:
            factor = min(WINDOW / length, MOST_FOR_EARLY_END)
        elif burst.ending == Ending.LIMIT:
            # Time runs out in code that touches many pages. Such code is slow in the program too,
            # and so starts more than its share of bursts: only a part of the loss is made up.
            factor = min(math.sqrt(WINDOW / length), MOST_FOR_TIME)
        else:
            factor = min(self._factor_for_early_end(length), MOST_FOR_EARLY_END)
        weight, self._credit = divmod(self._credit + worth * factor, 1)
        return int(weight)

    def _factor_for_early_end(self, length: int) -> float:
        """A phase with many system calls would count for a fraction of one that only computes.

        Going by the burst's own length would pile the weight on the last branches before a call,
        so the usual length is taken. Where calls are rare, that is half a window, and all is well.
        """
        self._early_bursts = min(self._early_bursts + 1, BURSTS_AVERAGED)
        self._mean_early_length += (length - self._mean_early_length) / self._early_bursts
        return max(WINDOW / 2 / self._mean_early_length, 1)
