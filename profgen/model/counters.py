"""Counts by address: what is left of a recording once it has been read.

Addresses are the binary's own, so the counters of any hosts add up, in any order.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from profgen.base.arrays import U64, Column, Flags, Indices, group, reduce_by
from profgen.base.errors import ProfgenError
from profgen.model.location import Context
from profgen.model.tally import USABLE, WITH_BRANCHES, Outcome, Tally

EXTERNAL = 1  # llvm-profgen's name for any address that does not start an instruction
NOT_TAKEN = 0  # the target of a single branch that fell through

NO_STACK = 0  # the context of samples that have no call stack
EMPTY_CONTEXT = 1  # the root of all call stacks
FIRST_CALL = 2  # the first context that a call leads to

# Counts are multiplied by sizes and factors in 64 bits.
MAX_TOTAL = 2**48

Key = tuple[int, ...] | Context
"""A context as text has it: call addresses for a binary with probes, and else frames."""


class CounterKind(Enum):
    """Which samples counters hold. The value is the outcomes of those samples."""

    MIXED = USABLE  # all that were read
    BRANCHES = WITH_BRANCHES  # ranges and branches, without stacks
    CONTEXTS = (Outcome.STACKED,)  # ranges and branches, each under a call stack
    SINGLES = (Outcome.SINGLE,)
    TIMER = (Outcome.TIMER,)
    # For code layout: branches that leave the binary count too, and the stack of a range is the
    # one branch that led to it.
    ORIGINS = (Outcome.FLAT, Outcome.SINGLE)


class Pairs(NamedTuple):
    """Counts of address pairs by context: distinct and ascending."""

    contexts: U64
    firsts: U64
    seconds: U64
    counts: U64

    @classmethod
    def of(cls, contexts: Column, firsts: Column, seconds: Column, counts: Column) -> Pairs:
        """Adds up rows that are in any order."""
        keys = [np.asarray(column, np.uint64) for column in (contexts, firsts, seconds)]
        return cls(*reduce_by(keys, np.asarray(counts, np.uint64)))

    @classmethod
    def empty(cls) -> Pairs:
        return cls(*np.zeros((4, 0), np.uint64))

    @property
    def size(self) -> int:
        return len(self.counts)

    @property
    def total(self) -> float:
        return float(self.counts.sum(dtype=np.float64))

    def where(self, chosen: Column) -> Pairs:
        return Pairs(*(column[chosen] for column in self))

    def in_contexts(self, contexts: Column) -> Pairs:
        return Pairs.of(contexts, *self[1:])

    def without_contexts(self) -> Pairs:
        return self.in_contexts(np.full(self.size, NO_STACK))

    def plus(self, *others: Pairs) -> Pairs:
        return Pairs.of(*map(np.concatenate, zip(self, *others, strict=True)))


class Stacks(NamedTuple):
    """Call stacks, a row for each context. Parents come first."""

    parents: Indices
    calls: U64  # the instruction that leads from the parent to it; 0 if there is none
    keys: Sequence[Key]  # empty unless the context is from text, which has a key in place of calls

    @classmethod
    def of(cls, parents: Column, calls: Column, keys: Sequence[Key] = ()) -> Stacks:
        """The columns leave out NO_STACK and EMPTY_CONTEXT."""
        return cls(
            np.append([NO_STACK, EMPTY_CONTEXT], parents.astype(np.intp)),
            np.append(np.zeros(FIRST_CALL, np.uint64), calls.astype(np.uint64)),
            [(), (), *(keys or [()] * len(calls))],
        )

    @classmethod
    def saved(cls, keys: Sequence[Key] = ()) -> Stacks:
        return cls.of(np.full(len(keys), EMPTY_CONTEXT), np.zeros(len(keys), np.uint64), keys)

    @property
    def is_saved(self) -> Flags:
        return np.fromiter(map(bool, self.keys), bool, len(self.keys))


class Quarters(NamedTuple):
    """Ranges without contexts, with the samples dealt out into four quarters. Text has none.

    The branches of one sample come and go together, so the counts alone do not tell how noisy they
    are. How much the quarters differ does.
    """

    firsts: U64
    lasts: U64  # 0 for the address of a sample without branches
    counts: NDArray[np.float64]  # a row for each quarter
    samples: int  # whatever their weights

    @classmethod
    def empty(cls) -> Quarters:
        return cls(np.zeros(0, np.uint64), np.zeros(0, np.uint64), np.zeros((4, 0)), 0)

    @classmethod
    def sum(cls, parts: Sequence[Quarters]) -> Quarters:
        firsts, lasts, counts, samples = zip(*parts, strict=True)
        keys, ranges = group([np.concatenate(firsts), np.concatenate(lasts)])
        sums = [np.bincount(ranges, row) for row in np.hstack(counts)]
        return cls(keys[0], keys[1], np.array(sums, float), sum(samples))


@dataclass(eq=False, repr=False)
class Counters:
    """All that a profile needs of one or more recordings, for one build."""

    ranges: Pairs = field(default_factory=Pairs.empty)  # first and last instruction
    branches: Pairs = field(default_factory=Pairs.empty)  # source and target
    hits: Pairs = field(default_factory=Pairs.empty)  # samples without branches: the address, twice
    # Samples of one branch, as from Arm's SPE, and the range that led to it where that is known.
    # Those that were taken are in `branches` and `ranges` too.
    singles: Pairs = field(default_factory=Pairs.empty)
    single_ranges: Pairs = field(default_factory=Pairs.empty)
    loads: Pairs = field(default_factory=Pairs.empty)  # instruction and data address
    contexts: Stacks = field(default_factory=Stacks.saved)
    kind: CounterKind = CounterKind.MIXED
    tally: Tally = field(default_factory=Tally)
    quarters: Quarters = field(default_factory=Quarters.empty)

    @property
    def tables(self) -> tuple[Pairs, ...]:
        return self.ranges, self.branches, self.hits, self.singles, self.single_ranges, self.loads

    @property
    def total(self) -> float:
        return sum(table.total for table in self.tables)

    def with_tables(self, tables: Iterable[Pairs]) -> Counters:
        columns: list[Any] = [*tables, self.contexts, self.kind, self.tally, self.quarters]
        return Counters(*columns)

    def weighted(self, weight: int) -> Counters:
        total = self.with_tables(t._replace(counts=t.counts * weight) for t in self.tables)
        return replace(total, quarters=self.quarters._replace(counts=self.quarters.counts * weight))


class CounterSum:
    """Adds counters up, in any order, at a cost that follows each addend's size."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[int, int, Key], int] = {}  # of the rows of the sum's stacks
        self._parts: list[Counters] = []  # the first has the earlier ones merged into it
        self._spare_rows = 0  # how many more may wait before they are merged

    def add(self, counters: Counters) -> None:
        if not self._parts:
            self._parts.append(counters)
            return
        if not self._numbers:
            self._renumber(self._parts[0].contexts)  # whose rows keep their numbers
        own = self._renumber(counters.contexts)
        tables = (table._replace(contexts=own[table.contexts]) for table in counters.tables)
        self._parts.append(counters.with_tables(tables))
        self._spare_rows -= sum(table.size for table in counters.tables) + 1
        if self._spare_rows < 0:
            self._merge()

    def result(self) -> Counters:
        if len(self._parts) > 1:
            self._merge()
        total = self._parts[0] if self._parts else Counters()
        if not self._numbers:
            return total
        parents, calls, keys = zip(*self._numbers, strict=True)
        stacks = Stacks.of(np.array(parents), np.array(calls, np.uint64), keys)
        return replace(total, contexts=stacks)

    def _renumber(self, stacks: Stacks) -> U64:
        numbers, own = self._numbers, [NO_STACK, EMPTY_CONTEXT]
        rows = zip(stacks.parents.tolist(), stacks.calls.tolist(), stacks.keys, strict=True)
        for parent, call, key in islice(rows, FIRST_CALL, None):
            own.append(numbers.setdefault((own[parent], call, key), FIRST_CALL + len(numbers)))
        return np.array(own, np.uint64)

    def _merge(self) -> None:
        parts = self._parts
        total = parts[0].with_tables(map(Pairs.plus, *(part.tables for part in parts)))
        total.tally = sum((part.tally for part in parts), Tally())
        total.quarters = Quarters.sum([part.quarters for part in parts])
        self._parts, self._spare_rows = [total], sum(table.size for table in total.tables)


def check_total(total: float, name: str) -> None:
    if total >= MAX_TOTAL:
        raise ProfgenError(f"{name}: counts add up to more than 2^48; use smaller weights")
