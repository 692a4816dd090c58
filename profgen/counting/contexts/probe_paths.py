"""Finds the context of a probe that was reached through some calls."""

from __future__ import annotations

import numpy as np

from profgen.base.arrays import Column, Indices, group, rows, runs
from profgen.counting.contexts.call_keys import CallKeyed
from profgen.counting.contexts.missing_frames import TailCalls
from profgen.counting.contexts.paths import ContextPaths, Frames, InlinePath
from profgen.counting.inline_stacks import InlineForest
from profgen.counting.probes import call_probes
from profgen.options import Options
from symbolizer.binary import Binary
from symbolizer.probes.sections import Probes


class ProbePaths(ContextPaths):
    def __init__(self, keyed: CallKeyed, probes: Probes, binary: Binary, options: Options) -> None:
        super().__init__(options.compress_recursion, options.csprof_max_context_depth)
        self.probe_at = call_probes(probes)
        self._keys, self._probes, self._binary = keyed.keys, probes, binary
        self._paths = self._paths_of_records()
        self._tail_calls = None
        if options.infer_missing_frames:
            self._tail_calls = TailCalls(keyed.branches, binary, options.max_search_depth)
        calls = np.array(list({call for key in self._keys for call in key}), np.uint64)
        self._function_at = dict(rows([calls, self._functions(calls)]))
        self._calls: dict[tuple[int, int], tuple[Frames, bool]] = {}

    def contexts_of(self, keys: Column, found: Indices) -> Indices:
        """For each key and probe."""
        functions = self._functions(self._probes.addresses)[found]
        (keys, functions, records), choices = group([keys, functions, self._probes.records[found]])
        paths = list(map(self._paths.__getitem__, records.tolist()))
        _, starts, stops = runs(group([keys, functions])[1])
        contexts: list[int] = []
        for key, function, start, stop in rows([keys[starts], functions[starts], starts, stops]):
            contexts += self.under(self._callers(self._keys[key], function), paths[start:stop])
        return np.array(contexts, np.intp)[choices]

    def _functions(self, addresses: Column) -> Column:
        functions = self._binary.functions
        return np.append(functions.owners, -1)[functions.range_at(addresses)]

    def _callers(self, calls: tuple[int, ...], function: int) -> Frames:
        frames: list[int] = []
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
        has_callers, probes = True, self._probes
        jumps = self._tail_calls.between(call, function) if self._tail_calls else ()
        for probe in map(self.probe_at.get, (call, *jumps)):
            if probe is None:
                frames, has_callers = (), False
                continue
            record, site = int(probes.records[probe]), (int(probes.indices[probe]), 0)
            callers, _, is_whole = self._paths[record]
            if not is_whole:
                frames, has_callers = (), False
            frames += callers + self.numbered(((probes.names[record], site),))
        self._calls[call, function] = frames, has_callers
        return frames, has_callers

    def _paths_of_records(self) -> list[InlinePath]:
        paths: list[InlinePath] = []
        parents, names, callsites = InlineForest.of_probes(self._probes)
        for record, parent in enumerate(parents):
            leaf = self.names[names[record]] << 32
            if parent < 0:
                paths.append(((), leaf, self._probes.parents[record] < 0))
            else:
                callers, caller, is_whole = paths[parent]
                paths.append(
                    ((*callers, caller | self.locations[callsites[record]]), leaf, is_whole)
                )
        return paths
