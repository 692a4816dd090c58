"""One pass over a recording: sets up the kernels, and turns their tables into Counters."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import BinaryIO

import numpy as np

from profgen.base.arrays import U64, rows
from profgen.options import Options
from profgen.trace.counters import FIRST_CALL, Counters, Pairs
from profgen.trace.formats import deliver_samples
from profgen.trace.mappings.address_space import AddressSpace
from profgen.trace.mappings.matching import BinaryMatcher
from profgen.trace.mappings.relocator import Relocator
from profgen.trace.sinks.sample_counter import SampleCounter
from profgen.trace.sites import Sites
from profgen.trace.tally import Outcome
from profgen.trace.target import Target

_EVENT_SHIFT = 40  # in the first row of Results.hits
_TIME_LIKE_EVENTS = ("cycles", "cpu-clock", "task-clock", "instructions")


class Scan:
    """The counters of a recording, with the evidence on whether it belongs to the binary."""

    def __init__(
        self,
        name: str,
        head: bytes,
        stream: BinaryIO,
        target: Target,
        options: Options,
        advance: Callable[[int], None],
    ) -> None:
        starts, ends = target.code.bounds
        matcher = BinaryMatcher(target.layout, target.real_path, options)
        self.space = AddressSpace(matcher, int(starts[0]), int(ends[-1]))
        sites = Sites(target.code, target.function_starts)
        counter = SampleCounter(sites, _event_filter(options.event), options.ignore_stack_samples)
        counter.for_layout = target.for_layout
        code = [(s.offset, s.file_size, s.address) for s in target.layout.segments if s.executable]
        file_ranges = np.array(code, np.uint64).reshape(-1, 3)
        self.relocator = Relocator(self.space, sites, counter.files.names, file_ranges)
        counter.relocate_with(self.relocator)

        tally = deliver_samples(name, head, stream, counter, self.space.apply, advance)
        self.results = results = counter.results()
        tally.callerless = results["callerless"]
        self.events = ["", *counter.events.names]
        hit_events = results["hits"][0] >> _EVENT_SHIFT
        timers = self._timer_events(hit_events, results["hits"][2])
        outcomes = list(Outcome)
        for event, number, count in rows(results["outcomes"]):
            is_spare = outcomes[number] is Outcome.TIMER and event not in timers
            outcome = Outcome.OTHER_EVENT if is_spare else outcomes[number]
            tally.outcomes[self.events[event], outcome] += count
        contexts, addresses, counts = results["hits"][:, np.isin(hit_events, timers)]
        self.counters = Counters(
            _pairs(results["run_counts"], results["runs"]),
            _pairs(results["edge_counts"], results["edges"]),
            Pairs.of(contexts % (1 << _EVENT_SHIFT), addresses, addresses, counts),
            tally=tally,
        )
        self.counters.contexts += rows(results["contexts"][:, FIRST_CALL:])

    def _timer_events(self, events: U64, counts: U64) -> list[int]:
        """Samples of different events do not add up, unless each kind of core has its own."""
        totals = Counter({int(e): int(counts[events == e].sum()) for e in set(events.tolist())})
        for word in _TIME_LIKE_EVENTS:
            if chosen := [event for event in totals if word in self.events[event]]:
                return chosen
        return [event for event, _ in totals.most_common(1)]


def _pairs(counted: U64, pairs: U64) -> Pairs:
    contexts, numbers, counts = counted
    return Pairs.of(contexts, pairs[0][numbers], pairs[1][numbers], counts)


def _event_filter(wanted: str | None) -> Callable[[str | None], bool]:
    """`cycles` also stands for `cycles:u` and `cpu_core/cycles/P`."""

    def is_wanted(name: str | None) -> bool:
        if wanted is None or name is None:
            return wanted is None
        parts = (name, *name.split("/"))
        return wanted in (*parts, *(part.rpartition(":")[0] for part in parts))

    return is_wanted
