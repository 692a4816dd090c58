from collections.abc import Callable
from typing import TypedDict, type_check_only

from profgen.base.arrays import U64
from profgen.trace.mappings.relocator import Relocator
from profgen.trace.sinks.sink import Sink
from profgen.trace.sites import Sites

# Each array has the rows that its comment names. Events are numbered from 1; 0 is unnamed.
@type_check_only
class Results(TypedDict):
    contexts: U64  # parent, call
    edges: U64  # source, target, times seen if the source is no branch
    runs: U64  # start, end, times seen if execution cannot run from one to the other
    edge_counts: U64  # context, edge, count
    run_counts: U64  # context, run, count
    hits: U64  # event << 40 | context, address, count
    outcomes: U64  # event, outcome, samples
    checked_sources: int
    checked_ranges: int
    stray_hits: int  # samples without branches, in the middle of an instruction
    callerless: int

class SampleCounter(Sink):
    for_layout: bool
    def __init__(
        self, sites: Sites, is_wanted: Callable[[str | None], bool], ignore_stacks: bool
    ) -> None: ...
    def relocate_with(self, relocator: Relocator) -> None: ...
    def results(self) -> Results: ...
