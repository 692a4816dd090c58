"""Gives counters the context keys of llvm-profgen, in place of raw call stacks."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from profgen.arrays import U64, Column, expand, group, rows, within
from profgen.context.folding import UNLIMITED, shorten
from profgen.counting.coverage import covered_instructions
from profgen.counting.inline_stacks import InlineForest
from profgen.counting.lines import locations
from profgen.options import Options
from profgen.trace.counters import EXTERNAL, Counters, Pairs, SavedKey
from profgen.trace.saved_counters import Key
from symbolizer.binary import Binary
from writers.model import NO_LOCATION, Context


class KeyedCounters(NamedTuple):
    keys: list[Key]  # what the `contexts` columns index
    inlined: set[int]  # the keys whose leaf was seen inlined
    ranges: Pairs
    branches: Pairs


def key_counters(counters: Counters, binary: Binary, options: Options) -> KeyedCounters:
    if binary.uses_probes:
        return _key_by_calls(counters, options)
    return _LineKeys(counters, binary, options).keyed()


def _key_by_calls(counters: Counters, options: Options) -> KeyedCounters:
    limits = (options.csprof_max_context_depth, options.csprof_max_unsymbolized_context_depth)
    depth = min((limit for limit in limits if limit != UNLIMITED), default=UNLIMITED)
    numbers: dict[Key, int] = {}
    renumbered = np.zeros(len(counters.contexts), np.uint64)
    for context in np.union1d(counters.ranges.contexts, counters.branches.contexts).tolist():
        calls = counters.calls(context)
        if isinstance(calls, SavedKey):
            key = calls.frames
        else:
            key = shorten(calls, options.compress_recursion, depth)
        renumbered[context] = numbers.setdefault(key, len(numbers))
    ranges, branches = (t.in_contexts(renumbered[t.contexts]) for t in counters.tables[:2])
    return KeyedCounters(list(numbers), set(), ranges, branches)


class _LineKeys:
    """A key is the inline stacks of all callers and of the address itself, joined."""

    def __init__(self, counters: Counters, binary: Binary, options: Options) -> None:
        self._counters, self._binary, self._options = counters, binary, options
        self._numbers: dict[Key, int] = {}
        self._inlined: set[int] = set()

    def keyed(self) -> KeyedCounters:
        counters, binary = self._counters, self._binary
        is_saved = np.array([isinstance(call, SavedKey) for _, call in counters.contexts])
        saved = is_saved[counters.ranges.contexts]
        ranges = counters.ranges.where(saved).plus(self._cut(counters.ranges.where(~saved)))
        branches = counters.branches
        contexts = np.concatenate([ranges.contexts, branches.contexts])
        addresses = np.concatenate([ranges.firsts, branches.firsts])
        scopes = np.where(addresses == EXTERNAL, -1, binary.locate(addresses).scopes)
        stacks = self._stacks(call for _, call in counters.contexts if isinstance(call, int))
        distinct, choices = group([contexts, scopes])
        numbers = np.array(self._number(distinct, stacks), np.uint64)[choices]
        return KeyedCounters(
            list(self._numbers),
            self._inlined,
            ranges.in_contexts(numbers[: ranges.size]),
            branches.in_contexts(numbers[ranges.size :]),
        )

    def _cut(self, ranges: Pairs) -> Pairs:
        """Cuts ranges wherever the inline stack changes, its innermost frame aside."""
        addresses = covered_instructions(ranges, self._binary).addresses
        scopes = self._binary.locate(addresses).scopes
        forest = InlineForest.of_scopes(self._binary, raw=True)
        numbers: dict[object, int] = {}
        sites = [
            numbers.setdefault(parent >= 0 and (parent, callsite), len(numbers))
            for parent, callsite in zip(forest.parents, forest.callsites, strict=True)
        ]
        site_at = np.array([*sites, -1])[scopes]
        begins_piece = (site_at != np.roll(site_at, 1)) | (scopes < 0)
        begins_piece[:1] = True
        firsts, lasts = addresses[begins_piece], addresses[np.roll(begins_piece, -1)]
        piece_at = np.cumsum(begins_piece) - 1
        starts, stops = within(addresses, ranges.firsts, ranges.seconds)
        owners, pieces = expand(piece_at[starts], piece_at[stops - 1] + 1)
        return Pairs.of(
            ranges.contexts[owners],
            np.maximum(firsts[pieces], ranges.firsts[owners]),
            np.minimum(lasts[pieces], ranges.seconds[owners]),
            ranges.counts[owners],
        )

    def _stacks(self, calls: Iterable[int]) -> dict[int, Context]:
        addresses: U64 = np.unique(np.fromiter(calls, np.uint64))
        places = self._binary.locate(addresses)
        forest = InlineForest.of_scopes(self._binary)
        return {
            address: (*forest.callers(scope)[0], (forest.names[scope], (offset, discriminator)))
            for address, scope, offset, discriminator in rows(
                [addresses, places.scopes, *locations(places, self._binary)]
            )
            if scope >= 0
        }

    def _number(self, contexts_and_scopes: list[Column], stacks: dict[int, Context]) -> list[int]:
        forest, options = InlineForest.of_scopes(self._binary), self._options
        numbers = []
        current, outer = -1, None
        for context, scope in rows(contexts_and_scopes):
            if context != current:
                current, outer = context, self._outer_frames(context, stacks)
            key: Key = ()
            is_inlined = False
            if isinstance(outer, SavedKey):
                key = outer.frames  # the text does not say what was inlined
            elif outer is not None and scope >= 0:
                callers = outer + forest.callers(scope)[0]
                callers = shorten(
                    callers, options.compress_recursion, options.csprof_max_context_depth
                )
                key = (*callers, (forest.names[scope], NO_LOCATION))
                is_inlined = forest.parents[scope] >= 0
            numbers.append(self._numbers.setdefault(key, len(self._numbers)))
            if is_inlined:
                self._inlined.add(numbers[-1])
        return numbers

    def _outer_frames(self, context: int, stacks: dict[int, Context]) -> Context | SavedKey | None:
        """None if a caller has no debug info: llvm-profgen then loses the whole context."""
        calls = self._counters.calls(context)
        if isinstance(calls, SavedKey):
            return calls
        if not all(call in stacks for call in calls):
            return None
        return tuple(frame for call in calls for frame in stacks[call])
