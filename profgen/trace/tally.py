"""What became of each sample, and what was odd about the input."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from enum import Enum, auto


class Outcome(Enum):
    """The first nine are in the order of sample_counter.pyx. A value is a reason to drop."""

    FLAT = "no call stack"
    STACKED = "branches with a call stack"
    TIMER = "no branches"
    OUTSIDE = "outside the binary"
    OTHER_PROCESS = "other process"
    OTHER_PROGRAM = "other program at the same address"
    OTHER_EVENT = "other event"
    FRAME_EDGE = "in a prologue or epilogue"
    NO_ADDRESS = "no address"
    DAMAGED = "cut or damaged"


USABLE = (Outcome.FLAT, Outcome.STACKED, Outcome.TIMER)


class Oddity(Enum):
    CUT = auto()
    UNREADABLE_LINES = auto()
    NO_SAMPLES = auto()
    NO_MAPPING = auto()
    NOT_MAPPED = auto()
    LOST_RECORDS = auto()
    RENAMED = auto()
    OTHER_BUILD = auto()
    CONTESTED = auto()
    GUESSED_FRAMES = auto()
    UNUSABLE_STACKS = auto()
    MISFIT_BRANCHES = auto()
    BROKEN_RANGES = auto()


@dataclass
class Tally:
    outcomes: Counter[tuple[str, Outcome]] = field(default_factory=Counter)  # by event name
    oddities: Counter[Oddity] = field(default_factory=Counter)
    examples: dict[Oddity, str] = field(default_factory=dict)  # where each was first seen
    callerless: int = 0  # samples whose call stack has no caller in the binary
    details: set[str] = field(default_factory=set)  # for --show-detailed-warning

    def __add__(self, other: Tally) -> Tally:
        examples = {**self.examples, **other.examples}
        for oddity in self.examples.keys() & other.examples.keys():
            examples[oddity] = min(self.examples[oddity], other.examples[oddity])
        return Tally(
            self.outcomes + other.outcomes,
            self.oddities + other.oddities,
            examples,
            self.callerless + other.callerless,
            self.details | other.details,
        )

    @property
    def samples(self) -> int:
        return self.outcomes.total()

    def count(self, *outcomes: Outcome) -> int:
        return sum(count for (_, outcome), count in self.outcomes.items() if outcome in outcomes)

    def note(self, oddity: Oddity, example: str, count: int = 1) -> None:
        if count:
            self.oddities[oddity] += count
            self.examples.setdefault(oddity, example)
