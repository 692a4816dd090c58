"""Keys the counters of a binary without probes by the inline stacks of callers and code, joined."""

from __future__ import annotations

import logging
from typing import NamedTuple, cast

import numpy as np

from profgen.base.arrays import (
    Flags,
    Indices,
    expand,
    group,
    grouped,
    numbered_after,
    within,
)
from profgen.counting.contexts.stacks import NO_CALL, Calls, chained, contexts_of
from profgen.counting.coverage import covered_instructions
from profgen.counting.inline_trees import instances_of, scope_tree
from profgen.counting.lines import locations_at
from profgen.model.counters import EXTERNAL, FIRST_CALL, Counters, Pairs
from profgen.model.location import NO_LOCATION, Context, sort_keys
from profgen.model.node_numbers import NodeNumbers
from profgen.model.sample import NO_NAME, NO_NODE, ROOT
from profgen.model.trees import path_sums
from profgen.options import Options
from symbolizer.binary import Binary

# llvm-profgen drops every sample under a caller without debug info. Past this share of the ranges,
# a context ends at such a caller instead.
MAX_LOST_SHARE = 0.02

log = logging.getLogger("profgen")


class LineKeyed(NamedTuple):
    names: list[str]
    numbers: NodeNumbers  # of the `contexts` columns; ROOT is the empty key
    inlined: Indices  # the contexts whose leaf was seen inlined
    ranges: Pairs
    branches: Pairs


def key_by_lines(counters: Counters, binary: Binary, options: Options) -> LineKeyed:
    is_saved = counters.contexts.is_saved
    saved, branches = is_saved[counters.ranges.contexts], counters.branches
    ranges = _cut(counters.ranges.where(~saved), binary)
    ranges = ranges.plus(counters.ranges.where(saved)) if saved.any() else ranges
    (addresses,), choices = group([np.append(ranges.firsts, branches.firsts)])
    instances = (instances_of(binary.locate(addresses).scopes) * (addresses != EXTERNAL))[choices]
    del choices
    stacks = np.append(ranges.contexts, branches.contexts).astype(np.intp)

    calls, is_call = _calls(counters, binary)
    is_lost = _lost_stacks(calls, is_call, counters.ranges, binary)
    is_known = (instances != ROOT) & ~(is_saved | is_lost)[stacks]
    tree, contexts = scope_tree(binary), np.full(len(stacks), ROOT)
    near = np.append(addresses, counters.contexts.calls[counters.contexts.calls != 0])
    numbers, contexts[is_known] = contexts_of(
        *(stacks[is_known], instances[is_known], calls, tree.nodes),
        is_cut=binary.are_coroutines(tree.names, near)[tree.nodes.names],
        max_period=options.compress_recursion,
        max_depth=options.csprof_max_context_depth,
    )
    # Saved keys do not say what was inlined, and llvm-profgen does not look it up again.
    inlined, names = contexts[is_known & tree.nodes.inlined[instances]], tree.names
    if is_saved.any():
        names, own = _saved_contexts(counters, names, numbers)
        contexts = np.where(is_saved[stacks], own[stacks], contexts)
    return LineKeyed(
        names,
        numbers,
        inlined,
        ranges.in_contexts(contexts[: ranges.size]),
        branches.in_contexts(contexts[ranges.size :]),
    )


def _cut(ranges: Pairs, binary: Binary) -> Pairs:
    """Cuts ranges wherever the inline stack changes, its innermost frame aside."""
    addresses = covered_instructions(ranges, binary).addresses
    instances = instances_of(binary.locate(addresses).scopes)
    tree = scope_tree(binary, raw=True).nodes
    site_at = grouped([tree.parents, *sort_keys(tree.sites)])[1][instances]
    begins_piece = (site_at != np.roll(site_at, 1)) | (instances == ROOT)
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


def _calls(counters: Counters, binary: Binary) -> tuple[Calls, Flags]:
    """A row for each of the counters' contexts, and whether a call instruction leads to it."""
    outer, addresses, _ = counters.contexts
    outer, is_call = np.append([NO_CALL] * FIRST_CALL, outer[FIRST_CALL:]), addresses > 0
    places = binary.locate(addresses[is_call])
    calls = Calls(outer, np.full(len(outer), ROOT), np.zeros(len(outer), np.uint64))
    calls.instances[is_call] = instances_of(places.scopes)
    calls.sites[is_call] = locations_at(places, binary)
    return calls, is_call


def _lost_stacks(calls: Calls, is_call: Flags, ranges: Pairs, binary: Binary) -> Flags:
    """Those that are left out for a caller without debug info."""
    is_lost = path_sums(calls.outer, is_call & (calls.instances == ROOT)) > 0
    share = ranges.where(is_lost[ranges.contexts]).total / max(ranges.total, 1)
    if share > MAX_LOST_SHARE:
        log.warning(
            "%s: %.0f%% of the ranges have a caller without debug info, where their contexts end",
            *(binary.path, 100 * share),
        )
    return is_lost & (share <= MAX_LOST_SHARE)


def _saved_contexts(
    counters: Counters, names: list[str], numbers: NodeNumbers
) -> tuple[list[str], Indices]:
    """More names, and the number of each saved key just as it is. Other contexts get ROOT."""
    keys = cast(list[Context], counters.contexts.keys)
    frames = [frame for key in keys for frame in key]
    before, lasts = chained(np.array(list(map(len, keys))))
    names, functions = numbered_after(names, [name for name, _ in frames])
    locations = np.array([NO_LOCATION, *(location for _, location in frames)], np.uint64)
    parents = np.append(NO_NODE, before + 1)  # frame n is node n + 1
    sites, inlined = locations[parents] * (parents > ROOT), np.zeros(len(parents), bool)
    return names, numbers.graft(parents, sites, np.append(NO_NAME, functions), inlined)[lasts + 1]
