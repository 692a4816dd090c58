"""Decides which kind of profile the counters make, and keeps the counters that suit it."""

from __future__ import annotations

import logging
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from profgen.options import Options
from profgen.trace.counters import NO_STACK, Counters, Pairs
from profgen.trace.tally import Outcome, Tally

# perf now and then fails to take a stack. More than this share means mixed recordings.
MAX_STACKLESS_SHARE = 0.05

log = logging.getLogger("profgen")


class Selection(NamedTuple):
    counters: Counters
    used: tuple[Outcome, ...]

    @property
    def is_timer(self) -> bool:
        return self.used == (Outcome.TIMER,)

    @property
    def has_contexts(self) -> bool:
        return self.used == (Outcome.STACKED,)


def select(counters: Counters, options: Options) -> Selection:
    return select_all([counters], options)[0]


def select_all(by_binary: list[Counters], options: Options) -> list[Selection]:
    """All binaries get the same kind of samples, since counts of different kinds do not add up."""
    has_branches = any(each.ranges.size or each.branches.size for each in by_binary)
    if any(each.hits.size for each in by_binary) and not has_branches:
        return [Selection(each, (Outcome.TIMER,)) for each in by_binary]
    tally = sum((each.tally for each in by_binary), Tally())
    if (timers := tally.count(Outcome.TIMER)) > tally.count(Outcome.FLAT, Outcome.STACKED):
        log.warning("most samples (%d) have no branches, and are left out; see --event", timers)
    return [_select_branches(each, options) for each in by_binary]


def _select_branches(counters: Counters, options: Options) -> Selection:
    ranges, branches = counters.ranges, counters.branches
    counters = replace(counters, hits=Pairs.empty())
    has_stacks = ranges.contexts.any() or branches.contexts.any()
    if has_stacks and not options.ignore_stack_samples and options.compiler != "gcc":
        stackless = branches.where(branches.contexts == NO_STACK).total
        if stackless <= MAX_STACKLESS_SHARE * branches.total:
            ranges, branches = (t.where(t.contexts != NO_STACK) for t in (ranges, branches))
            return Selection(
                replace(counters, ranges=ranges, branches=branches), (Outcome.STACKED,)
            )
        log.warning(
            "%.0f%% of the branches have no call stack, so the profile has no contexts; "
            "for contexts, give only recordings made with -g",
            100 * stackless / branches.total,
        )
    if has_stacks:
        ranges, branches = (t.in_contexts(np.full(t.size, NO_STACK)) for t in (ranges, branches))
    flat = replace(counters, ranges=ranges, branches=branches)
    return Selection(flat, (Outcome.FLAT, Outcome.STACKED))
