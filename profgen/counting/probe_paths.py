"""Finds the context of a probe that was reached through some calls."""

from __future__ import annotations

from typing import NamedTuple, cast

import numpy as np

from profgen.arrays import Column, Indices, group, rows, run_starts
from profgen.context.folding import UNLIMITED, shorten
from profgen.context.missing_frames import TailCalls
from profgen.context.paths import NO_SITE, ContextPaths, NumberedFrame
from profgen.context.trie import ROOT
from profgen.counting.context_keys import KeyedCounters
from profgen.counting.inline_stacks import InlineForest
from profgen.counting.probes import call_probes
from profgen.options import Options
from symbolizer.binary import Binary
from symbolizer.probes import Probes

Frames = tuple[NumberedFrame, ...]


class _Path(NamedTuple):
    """The inlined callers of a record."""

    frames: Frames
    reaches_function: bool  # if not, a call site is unknown, and real callers are forgotten too
    is_plain: bool  # whether it reaches its function, and no frame repeats
    name: int


class ProbePaths(ContextPaths):
    def __init__(self, keyed: KeyedCounters, probes: Probes, binary: Binary, options: Options):
        super().__init__()
        self.probe_at = call_probes(probes)
        self._keys = cast(list[tuple[int, ...]], keyed.keys)
        self._probes, self._binary = probes, binary
        self._limits = (options.compress_recursion, options.csprof_max_context_depth)
        self._forest = InlineForest.of_probes(probes)
        self._tail_calls = None
        if options.infer_missing_frames:
            self._tail_calls = TailCalls(keyed.branches, binary, options.max_search_depth)
        calls = np.array(list({call for key in self._keys for call in key}), np.uint64)
        self._function_at = dict(rows([calls, self._functions(calls)]))
        self._paths: dict[int, _Path] = {}
        self._calls: dict[tuple[int, int], tuple[Frames, bool]] = {}

    def contexts_of(self, keys: Column, found: Indices) -> Indices:
        """For each key and probe."""
        functions = self._functions(self._probes.addresses)[found]
        (keys, functions, records), choices = group([keys, functions, self._probes.records[found]])
        self._paths |= {record: self._path(record) for record in set(records.tolist())}
        starts = run_starts(group([keys, functions])[1])
        stops = np.append(starts, len(records))[1:]
        contexts: list[int] = []
        for key, function, start, stop in rows([keys[starts], functions[starts], starts, stops]):
            self._add_contexts(
                self._callers(self._keys[key], function), records[start:stop], contexts
            )
        return np.array(contexts, np.intp)[choices]

    def _add_contexts(self, callers: Frames, records: Column, contexts: list[int]) -> None:
        """Frames that occur once cannot be folded, so most records share their callers' context."""
        shared = self.descend(ROOT, NO_SITE, shorten(callers, *self._limits))
        is_fresh, is_unlimited = set(callers).isdisjoint, self._limits[1] == UNLIMITED
        for record in records.tolist():
            frames, reaches_function, is_plain, name = self._paths[record]
            if is_plain and is_unlimited and is_fresh(frames):
                caller, site = self.descend(*shared, frames)
            else:
                frames = shorten(callers + frames if reaches_function else frames, *self._limits)
                caller, site = self.descend(ROOT, NO_SITE, frames)
            contexts.append(self.contexts[caller, site, name])

    def _functions(self, addresses: Column) -> Column:
        functions = self._binary.functions
        return np.append(functions.owners, -1)[functions.range_at(addresses)]

    def _callers(self, calls: tuple[int, ...], function: int) -> Frames:
        frames: list[NumberedFrame] = []
        entered = [*map(self._function_at.__getitem__, calls[1:]), function]
        for call in zip(calls, entered, strict=False):
            own, has_callers = self._calls.get(call) or self._call_frames(*call)
            if not has_callers:
                frames.clear()
            frames += own
        return tuple(frames)

    def _call_frames(self, call: int, function: int) -> tuple[Frames, bool]:
        """The frames from a call to `function`, and whether those further out stay valid."""
        frames: Frames = ()
        has_callers = True
        jumps = self._tail_calls.between(call, function) if self._tail_calls else ()
        for probe in map(self.probe_at.get, (call, *jumps)):
            path = None if probe is None else self._path(int(self._probes.records[probe]))
            if path is None or not path.reaches_function:
                frames, has_callers = (), False
            if path is not None:
                site = self.locations[int(self._probes.indices[probe]), 0]
                frames += (*path.frames, (path.name, site))
        self._calls[call, function] = frames, has_callers
        return frames, has_callers

    def _path(self, record: int) -> _Path:
        callers, outermost = self._forest.callers(record)
        frames, reaches_function = self.numbered(callers), self._probes.parents[outermost] < 0
        is_plain = reaches_function and len(set(frames)) == len(frames)
        return _Path(frames, reaches_function, is_plain, self.names[self._probes.names[record]])
