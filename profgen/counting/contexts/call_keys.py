"""Keys the counters of a binary with probes by their call addresses, as llvm-profgen does."""

from __future__ import annotations

from typing import NamedTuple, cast

import numpy as np

from profgen.base.arrays import distinct
from profgen.counting.contexts.recursion import UNLIMITED, shortened_stacks
from profgen.model.counters import Counters, Pairs
from profgen.options import Options


class CallKeyed(NamedTuple):
    keys: list[tuple[int, ...]]  # what the `contexts` columns index
    ranges: Pairs
    branches: Pairs


def key_by_calls(counters: Counters, options: Options) -> CallKeyed:
    limits = (options.csprof_max_context_depth, options.csprof_max_unsymbolized_context_depth)
    depth = min((limit for limit in limits if limit != UNLIMITED), default=UNLIMITED)
    numbers: dict[tuple[int, ...], int] = {}
    parents, calls, saved_keys = counters.contexts
    renumbered = np.zeros(len(calls), np.uint64)
    used = distinct(np.append(counters.ranges.contexts, counters.branches.contexts)).tolist()
    stacks = shortened_stacks(parents, calls, used, options.compress_recursion, depth)
    for context, stack in zip(used, stacks, strict=True):
        # A saved key was written with recursion and depth already cut.
        key = cast(tuple[int, ...], saved_keys[context]) or stack
        renumbered[context] = numbers.setdefault(key, len(numbers))
    ranges, branches = (t.in_contexts(renumbered[t.contexts]) for t in counters.tables[:2])
    return CallKeyed(list(numbers), ranges, branches)
