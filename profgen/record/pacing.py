"""Decides how long the program runs freely between bursts."""

from __future__ import annotations

import random
import time

SHORTEST_GAP_SECONDS = 100e-6
FIRST_COST_SECONDS = 4e-3
# The gap follows the mean cost of many rounds. Following each one would undersample the code that
# comes after a costly burst.
ROUNDS_AVERAGED = 32


class Pacer:
    def __init__(self, overhead: float) -> None:
        """`overhead` is the time that the program may be held, over the time that it runs."""
        self._overhead = overhead
        self._mean_cost = FIRST_COST_SECONDS
        self._rounds = 0
        self._round_cost = self._total_cost = 0.0
        self._started = time.monotonic()

    def held(self, seconds: float) -> None:
        self._round_cost += seconds
        self._total_cost += seconds

    def end_round(self) -> None:
        if self._round_cost:
            self._rounds = min(self._rounds + 1, ROUNDS_AVERAGED)
            self._mean_cost += (self._round_cost - self._mean_cost) / self._rounds
        self._round_cost = 0.0

    def next_gap(self) -> float:
        """Jittered, so that it cannot fall in step with a loop of the program."""
        gap = max(self._mean_cost / self._overhead, SHORTEST_GAP_SECONDS)
        return gap * random.uniform(0.5, 1.5)

    def slowdown(self) -> float:
        """The time so far, over the part of it in which the program was not held."""
        elapsed = time.monotonic() - self._started
        return elapsed / (elapsed - self._total_cost)
