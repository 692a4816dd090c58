"""Makes up for the length of a burst, so that code is not undercounted because it ends bursts."""

from __future__ import annotations

import math
import random

from profgen.recorder.lookahead import Burst, Ending

# Bursts start evenly in time, so a length is an estimate of time, counted in plain instructions.
# A taken branch stalls the fetching of instructions, and now and then is mispredicted.
BRANCH_LENGTH = 8
WHOLE_LENGTH = 130_000  # of a usual burst that does not end early
MOST_FOR_TIME, MOST_FOR_EARLY_END = 4, 64  # factors
BURSTS_AVERAGED = 16


class Weigher:
    def __init__(self) -> None:
        self._early_bursts, self._mean_early_length = 0, 0.0
        self._credit = random.random()

    def weigh(self, burst: Burst, worth: float) -> int:
        """`worth` is the weight of a whole burst. Fractions are carried over to the next one."""
        length = max(burst.instructions + BRANCH_LENGTH * len(burst.branches) // 2, 1)
        if burst.ending == Ending.WINDOW:
            factor = min(WHOLE_LENGTH / length, MOST_FOR_EARLY_END)
        elif burst.ending == Ending.LIMIT:
            # Time runs out in code that touches many pages. Such code is slow in the program too,
            # and so starts more than its share of bursts: only a part of the loss is made up.
            factor = min(math.sqrt(WHOLE_LENGTH / length), MOST_FOR_TIME)
        else:
            factor = min(self._factor_for_early_end(length), MOST_FOR_EARLY_END)
        weight, self._credit = divmod(self._credit + worth * factor, 1)
        return int(weight)

    def _factor_for_early_end(self, length: int) -> float:
        """A phase with many system calls would count for a fraction of one that only computes.

        Going by the burst's own length would pile the weight on the last branches before a call,
        so the usual length is taken. Where calls are rare, that is half a burst, and all is well.
        """
        self._early_bursts = min(self._early_bursts + 1, BURSTS_AVERAGED)
        self._mean_early_length += (length - self._mean_early_length) / self._early_bursts
        return max(WHOLE_LENGTH / 2 / self._mean_early_length, 1)
