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
    """A round costs all the time in which the recorder is awake: even a thread that has been let
    go mostly waits for the recorder's CPU. A round that finds no thread running costs nothing.
    """

    def __init__(self, overhead: float) -> None:
        """`overhead` is the time that the program may lose, over the time that it runs."""
        self._overhead = overhead
        self._mean_cost = FIRST_COST_SECONDS
        self._rounds = 0
        self._total_cost = self._slept = 0.0
        self._started = self._round_started = time.monotonic()

    def slept(self, seconds: float) -> None:
        self._slept += seconds

    def end_round(self, has_held: bool) -> None:
        now = time.monotonic()
        if has_held:
            cost = now - self._round_started - self._slept
            self._total_cost += cost
            self._rounds = min(self._rounds + 1, ROUNDS_AVERAGED)
            self._mean_cost += (cost - self._mean_cost) / self._rounds
        self._round_started, self._slept = now, 0.0

    def next_gap(self) -> float:
        """Jittered, so that it cannot fall in step with a loop of the program."""
        gap = max(self._mean_cost / self._overhead, SHORTEST_GAP_SECONDS)
        return gap * random.uniform(0.5, 1.5)

    def slowdown(self) -> float:
        elapsed = time.monotonic() - self._started
        return elapsed / (elapsed - self._total_cost)
