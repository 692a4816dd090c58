"""Finds the lines of a profile that have moved within their function.

Looking lines up one by one would not do: optimisation removes some from an unchanged function,
and a moved line often lands on another. So each function's lines are aligned with the binary's.
A line is in one of a few states: in place, shifted by some distance, or *unexplained*. Each state
scores the log odds of the line's landmarks being found there, against chance. Changing state has
a cost, and the Viterbi algorithm finds the best sequence, for all functions at once.
"""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from profgen.base.arrays import (
    Flags,
    Indices,
    among,
    expand,
    group,
    grouped,
    join_rows,
    ordered,
    runs,
    take_rows,
)
from profgen.checking.landmarks import LINE, Landmarks
from profgen.model.location import OFFSET_LIMIT

Scores: TypeAlias = NDArray[np.float64]

# The share of an unchanged function's landmarks that another build has too. An inlined copy keeps
# only what its caller needs.
KEPT_ALONE, KEPT_INLINED = 0.95, 0.8
CHANCE_RANGE = (0.05, 0.5)  # of finding a landmark on any line
SWITCH_COST = 5.0
NEIGHBOURS = 16  # on each side of a missing landmark, those that it may have become
SHIFTS = 8  # tried for each function
IN_PLACE, UNEXPLAINED = 0, SHIFTS + 1  # the states; those between are the shifts
SERIES_STEP = 4 * OFFSET_LIMIT  # so that no shifted offset reaches into another series


class MovedLines(NamedTuple):
    """Ascending."""

    functions: Indices
    offsets: Indices
    shifts: Indices  # 0 if no shift explains it

    @classmethod
    def empty(cls) -> MovedLines:
        return cls(*np.zeros((3, 0), np.intp))


class _Clues(NamedTuple):
    """A profile's landmarks. Those of one function and mark are a *series*."""

    functions: Indices
    offsets: Indices
    keys: Indices  # the series and the offset
    if_found: Scores
    if_missing: Scores


def moved_lines(profiled: Landmarks, built: Landmarks, stands_alone: Flags) -> MovedLines:
    """Landmarks ascend. `stands_alone` tells which functions have a copy that is not inlined."""
    aligned, whole = _aligned(profiled, built, stands_alone), _moved_whole(profiled, built)
    both = join_rows(aligned, take_rows(whole, ~among(whole.functions, aligned.functions)))
    return take_rows(both, ordered(both[:2]))


def _moved_whole(profiled: Landmarks, built: Landmarks) -> MovedLines:
    """A short function has too few lines to pay for a change of state.

    It has moved all the same if the build has just as many, each at one distance from its own.
    """
    size = max(profiled.functions.max(initial=0), built.functions.max(initial=0)) + 1
    old, new = (take_rows(t, (t.marks == LINE) & (t.offsets > 0)) for t in (profiled, built))
    counts = np.bincount(old.functions, minlength=size)
    is_alike = counts == np.bincount(new.functions, minlength=size)
    old, new = (take_rows(t, is_alike[t.functions]) for t in (old, new))
    shifts = new.offsets - old.offsets
    is_odd = (shifts == 0) | (shifts != shifts[np.searchsorted(old.functions, old.functions)])
    has_moved = ~among(old.functions, old.functions[is_odd])
    return take_rows(MovedLines(old.functions, old.offsets, shifts), has_moved)


def _aligned(profiled: Landmarks, built: Landmarks, stands_alone: Flags) -> MovedLines:
    clues, keys = _clues(profiled, built, stands_alone)
    built_keys, is_new = np.sort(keys), ~among(keys, clues.keys)
    new_keys, has_new = keys[is_new], np.bincount(built.functions, is_new, len(stands_alone)) > 0
    is_missing = ~among(clues.keys, built_keys)
    doubts = np.bincount(clues.functions, (clues.if_found - clues.if_missing) * is_missing)
    is_suspect = doubts[clues.functions] > SWITCH_COST  # else no other state can win
    clues, is_missing = take_rows(clues, is_suspect), is_missing[is_suspect]
    if not len(clues.keys):
        return MovedLines.empty()

    shifts = _likely_shifts(take_rows(clues, is_missing), built_keys, len(stands_alone))
    (functions, offsets), lines = group([clues.functions, clues.offsets])
    scores = np.zeros((len(functions), UNEXPLAINED + 1))
    for state in range(UNEXPLAINED):
        is_found = among(clues.keys + shifts[clues.functions, state], built_keys)
        scores[:, state] = np.bincount(lines, np.where(is_found, clues.if_found, clues.if_missing))
    states = _best_states(scores, *runs(functions)[1:])
    distances = shifts[functions, states]
    # Where nothing explains a run of lines, those that are found may well be in place.
    has_moved = (distances != 0) | ((states == UNEXPLAINED) & (scores[:, IN_PLACE] < 0))
    # Optimisation only takes landmarks away. An edit also brings some where the profile has none.
    is_confirmed = np.zeros(len(stands_alone), bool)
    is_confirmed[clues.functions[among(clues.keys + distances[lines], new_keys)]] = True
    is_confirmed |= has_new & (np.bincount(functions, abs(distances), len(has_new)) == 0)
    return take_rows(MovedLines(functions, offsets, distances), has_moved & is_confirmed[functions])


def _clues(profiled: Landmarks, built: Landmarks, stands_alone: Flags) -> tuple[_Clues, Indices]:
    """Also the keys of `built`. A series that the build lacks is no clue to any shift."""
    both = [np.append(built.functions, profiled.functions), np.append(built.marks, profiled.marks)]
    firsts, numbers = grouped(both)
    built_series, series = np.split(numbers, [len(built.marks)])
    sizes = np.bincount(built_series, minlength=len(firsts))[series]
    functions, offsets, marks = take_rows(profiled, sizes > 0)
    series, sizes = series[sizes > 0], sizes[sizes > 0]

    lengths = np.zeros(len(stands_alone), np.intp)
    np.maximum.at(lengths, built.functions, built.offsets + 1)
    chance = (sizes / lengths[functions]).clip(*CHANCE_RANGE)
    kept = np.where(stands_alone[functions], KEPT_ALONE, KEPT_INLINED)
    # A line's discriminators come and go together, and so do its calls: each kind is one clue.
    _, kinds = grouped([functions, offsets, np.sign(marks - LINE) + 1])
    weights = 1 / np.bincount(kinds)[kinds]
    odds = np.log(kept / chance) * weights, np.log((1 - kept) / (1 - chance)) * weights
    clues = _Clues(functions, offsets, series * SERIES_STEP + offsets, *odds)
    return clues, built_series * SERIES_STEP + built.offsets


def _likely_shifts(missing: _Clues, built_keys: Indices, function_count: int) -> Indices:
    """The shift of each function and state, or 0. Missing landmarks vote, the rare ones most."""
    starts, middles, stops = (
        np.searchsorted(built_keys, missing.keys + reach)
        for reach in (-OFFSET_LIMIT, 0, OFFSET_LIMIT)
    )
    voters, targets = expand(
        np.maximum(starts, middles - NEIGHBOURS), np.minimum(stops, middles + NEIGHBOURS)
    )
    reaches = built_keys[targets] - missing.keys[voters] + OFFSET_LIMIT
    (functions, reaches), choices = group([missing.functions[voters], reaches])
    votes = np.bincount(choices, 1 / np.bincount(voters)[voters])
    order = np.lexsort((abs(reaches - OFFSET_LIMIT), -votes, functions))
    ranks = np.arange(len(order)) - np.searchsorted(functions, functions)
    best, ranks = order[ranks < SHIFTS], ranks[ranks < SHIFTS]
    shifts = np.zeros((function_count, UNEXPLAINED + 1), np.intp)
    shifts[functions[best], 1 + ranks] = reaches[best] - OFFSET_LIMIT
    return shifts


def _best_states(scores: Scores, starts: Indices, stops: Indices) -> Indices:
    """For the lines from each start to its stop. Before its first line, a function is in place."""
    longest_first = np.argsort(starts - stops)
    starts, lengths = starts[longest_first], (stops - starts)[longest_first]
    # At each step, so many functions have a line left.
    steps = list(enumerate(np.searchsorted(-lengths, -np.arange(lengths[0])).tolist()))
    all_states = np.arange(scores.shape[1], dtype=np.int8)
    totals = np.tile(np.where(all_states == IN_PLACE, 0, -np.inf), (len(starts), 1))
    previous = np.zeros(scores.shape, np.int8)
    for step, count in steps:
        lines, stayed = starts[:count] + step, totals[:count]
        switched = stayed.max(axis=1, keepdims=True) - SWITCH_COST
        best = stayed.argmax(axis=1, keepdims=True)
        previous[lines] = np.where(stayed >= switched, all_states, best)
        totals[:count] = np.maximum(stayed, switched) + scores[lines]
    states, current = np.zeros(len(scores), np.intp), totals.argmax(axis=1)
    for step, count in reversed(steps):
        lines = starts[:count] + step
        states[lines] = current[:count]
        current[:count] = previous[lines, current[:count]]
    return states
