"""Keys the counters of a binary without probes by the inline stacks of callers and code, joined."""

from __future__ import annotations

import logging
from typing import NamedTuple, cast

import numpy as np

from profgen.base.arrays import Column, Indices, distinct, expand, group, rows, runs, within
from profgen.counting.contexts.paths import ContextPaths, Frames
from profgen.counting.coverage import covered_instructions
from profgen.counting.inline_stacks import InlineForest
from profgen.counting.lines import locations
from profgen.model.sample import Context
from profgen.options import Options
from profgen.passes.trie import ROOT
from profgen.trace.counters import EXTERNAL, FIRST_CALL, Counters, Pairs, SavedKey
from symbolizer.binary import Binary

# llvm-profgen drops every sample under a caller without debug info. In Rust programs and static
# links that is all of them, so past this share a context ends at such a caller instead.
MAX_LOST_SHARE = 0.9
NOTABLE_LOST_SHARE = 0.05

log = logging.getLogger("profgen")


class LineKeyed(NamedTuple):
    paths: ContextPaths  # numbers the `contexts` columns; ROOT is the empty key
    inlined: Indices  # the contexts whose leaf was seen inlined
    ranges: Pairs
    branches: Pairs


def key_by_lines(counters: Counters, binary: Binary, options: Options) -> LineKeyed:
    is_saved = np.array([isinstance(call, SavedKey) for _, call in counters.contexts])
    saved, branches = is_saved[counters.ranges.contexts], counters.branches
    ranges = counters.ranges.where(saved).plus(_cut(counters.ranges.where(~saved), binary))
    addresses = np.append(ranges.firsts, branches.firsts)
    scopes = np.where(addresses == EXTERNAL, -1, binary.locate(addresses).scopes)
    (stacks, scopes), choices = group([np.append(ranges.contexts, branches.contexts), scopes])

    paths = ContextPaths(options.compress_recursion, options.csprof_max_context_depth)
    callers = _Callers(counters, binary, paths)
    forest = InlineForest.of_scopes(binary)
    inline_paths = {
        scope: paths.inline_path(forest.callers(scope)[0], forest.names[scope])
        for scope in distinct(scopes[scopes >= 0]).tolist()
    }
    contexts = np.full(len(scopes), ROOT, np.intp)
    for stack, start, stop in rows(runs(stacks)):
        calls = counters.calls(stack)
        if isinstance(calls, SavedKey):
            contexts[start:stop] = paths.insert(paths.numbered(cast(Context, calls.frames)))
        elif (frames := callers.frames(calls)) is not None:
            own = [inline_paths[scope] for scope in scopes[start:stop].tolist() if scope >= 0]
            contexts[stop - len(own) : stop] = paths.under(frames, own)
    # Saved keys do not say what was inlined, and llvm-profgen does not look it up again.
    is_inlined = (np.array([*forest.parents, -1])[scopes] >= 0) & ~is_saved[stacks]
    return LineKeyed(
        paths,
        contexts[is_inlined],
        ranges.in_contexts(contexts[choices[: ranges.size]]),
        branches.in_contexts(contexts[choices[ranges.size :]]),
    )


def _cut(ranges: Pairs, binary: Binary) -> Pairs:
    """Cuts ranges wherever the inline stack changes, its innermost frame aside."""
    addresses = covered_instructions(ranges, binary).addresses
    scopes = binary.locate(addresses).scopes
    forest = InlineForest.of_scopes(binary, raw=True)
    numbers: dict[object, int] = {}
    sites = [
        numbers.setdefault(parent >= 0 and (parent, callsite), len(numbers))
        for parent, callsite in zip(forest.parents, forest.callsites, strict=True)
    ]
    site_at: Column = np.array([*sites, -1])[scopes]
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


class _Callers:
    """The inline stacks of call instructions."""

    def __init__(self, counters: Counters, binary: Binary, paths: ContextPaths) -> None:
        calls = [call for _, call in counters.contexts[FIRST_CALL:] if isinstance(call, int)]
        addresses = distinct(np.array(calls, np.uint64))
        places = binary.locate(addresses)
        forest = InlineForest.of_scopes(binary)
        self._stacks = {
            address: paths.numbered(
                (*forest.callers(scope)[0], (forest.names[scope], (line, part)))
            )
            for address, scope, line, part in rows(
                [addresses, places.scopes, *locations(places, binary)]
            )
            if scope >= 0
        }
        share = self._lost_share(counters)
        self._ends_at_unknown = share > MAX_LOST_SHARE
        if share > NOTABLE_LOST_SHARE:
            fate = "their contexts end there" if self._ends_at_unknown else "they are left out"
            log.warning(
                "%s: %.0f%% of the ranges have a caller without debug info, so %s",
                *(binary.path, 100 * share, fate),
            )

    def frames(self, calls: tuple[int, ...]) -> Frames | None:
        frames: list[int] = []
        for call in calls:
            if call in self._stacks:
                frames += self._stacks[call]
            elif self._ends_at_unknown:
                frames.clear()
            else:
                return None
        return tuple(frames)

    def _lost_share(self, counters: Counters) -> float:
        is_lost = [False, False]
        for parent, call in counters.contexts[FIRST_CALL:]:
            is_lost.append(is_lost[parent] or (isinstance(call, int) and call not in self._stacks))
        ranges = counters.ranges
        return ranges.where(np.array(is_lost)[ranges.contexts]).total / max(ranges.total, 1)
